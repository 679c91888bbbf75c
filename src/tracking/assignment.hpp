#pragma once

#include <span>
#include <vector>

namespace framejet {

inline constexpr int kUnassigned = -1;

/// Pairs rows with columns so that the sum of their `gains`, a row-major matrix, is greatest.
/// Returns each row's column, or kUnassigned. Only pairs with a gain above 0 are made.
std::vector<int> best_assignment(std::span<const float> gains, int rows, int columns);

}  // namespace framejet
