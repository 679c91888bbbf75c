#pragma once

#include <span>
#include <vector>

#include "compiler/kernels/tactic.hpp"
#include "compiler/plan/plan.hpp"

namespace framejet::test {

inline constexpr int kItems = 3;
inline constexpr std::int64_t kGuardBytes = 4096;

/// One layer, or a pair, to be run alone in its arena and compared with the reference.
class LayerTrial {
 public:
  /// An arena between guard regions.
  using Bytes = std::vector<std::byte>;

  /// `keeps_between` says that a pair stores its first result too.
  LayerTrial(const Plan& plan, std::span<const Layer> layers, bool keeps_between = false);

  /// The arena with random inputs, and NaN everywhere else.
  const Bytes& before() const { return before_; }
  /// Expects correct outputs, and no other changed byte. A few quantised values may be off by one.
  void expect_outputs(const Bytes& after, double tolerance) const;

  /// As `before()`, but every item has the first one's inputs.
  const Bytes& equal_items() const { return equal_items_; }
  /// Expects every item's outputs to equal the first item's, bit for bit.
  void expect_equal_items(const Bytes& after) const;

 private:
  struct Expected {
    LayerTensor output;
    int item;
    Tensor values;
    float scale;
  };

  std::int64_t offset(const LayerTensor& tensor, int item) const;

  const Plan& plan_;
  bool is_pair_;  ///< The second layer of a pair spreads the first one's rounding differences.
  Bytes before_;
  Bytes equal_items_;
  std::vector<Expected> expected_;
};

}  // namespace framejet::test
