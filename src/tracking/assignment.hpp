#pragma once

#include <span>
#include <vector>

namespace framejet {

inline constexpr int kUnassigned = -1;

struct Pairing {
  int row = 0;
  int column = 0;
  float gain = 0;
};

/// Linear assignment: maximises the total gain, using only pairs with a positive gain. Returns each
/// row's column, or kUnassigned.
std::vector<int> best_assignment(std::span<const Pairing> pairings, int rows, int columns);

}  // namespace framejet
