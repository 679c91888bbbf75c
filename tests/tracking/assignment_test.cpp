#include "tracking/assignment.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

namespace framejet {
namespace {

float best_by_trying_all(std::span<const float> gains, int columns, unsigned taken) {
  if (gains.empty()) {
    return 0;
  }
  float best = best_by_trying_all(gains.subspan(columns), columns, taken);
  for (int column = 0; column < columns; ++column) {
    if ((taken >> column & 1) == 0) {
      const float rest = best_by_trying_all(gains.subspan(columns), columns, taken | 1U << column);
      best = std::max(best, gains[column] + rest);
    }
  }
  return best;
}

TEST(Assignment, EqualsTheBestOfAllPairings) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const int rows = trial % 7;
    const int columns = trial / 7 % 7;
    std::vector<float> gains(static_cast<std::size_t>(rows) * columns);
    std::ranges::generate(gains, [&] { return static_cast<float>(random() % 12) - 3; });
    std::vector<Pairing> pairings(gains.size());
    for (int i = 0; i < rows * columns; ++i) {
      pairings[i] = {i / columns, i % columns, gains[i]};
    }
    const std::vector<int> chosen = best_assignment(pairings, rows, columns);
    float sum = 0;
    std::set<int> taken;
    for (int row = 0; row < rows; ++row) {
      if (chosen[row] != kUnassigned) {
        ASSERT_TRUE(taken.insert(chosen[row]).second);
        ASSERT_GT(gains[row * columns + chosen[row]], 0);
        sum += gains[row * columns + chosen[row]];
      }
    }
    ASSERT_EQ(sum, best_by_trying_all(gains, columns, 0)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace framejet
