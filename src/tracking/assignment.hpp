#pragma once

#include <span>
#include <vector>

namespace framejet {

inline constexpr int kUnassigned = -1;

/// A row and a column that may be paired.
struct Pairing {
  int row = 0;
  int column = 0;
  float gain = 0;
};

/// Pairs rows with columns so that the sum of their gains is greatest. Returns each row's column,
/// or kUnassigned. Only pairs with a gain above 0 are made.
std::vector<int> best_assignment(std::span<const Pairing> pairings, int rows, int columns);

}  // namespace framejet
