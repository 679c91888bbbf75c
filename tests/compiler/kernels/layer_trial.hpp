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
  /// An arena between guards.
  using Bytes = std::vector<std::byte>;

  /// `keeps_between` says that a pair stores its first result too.
  LayerTrial(const Plan& plan, std::span<const Layer> layers, bool keeps_between = false);

  /// The inputs are random, and all else is NaN.
  const Bytes& before() const { return before_; }
  /// The outputs are right, and no other byte has changed. Those in steps may be one step off, but
  /// only rarely.
  void expect_outputs(const Bytes& after, double tolerance) const;

  /// As `before()`, but every item has the first one's inputs.
  const Bytes& equal_items() const { return equal_items_; }
  /// Every item's outputs have the first one's bits.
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
  bool is_pair_;  ///< Its second layer passes on what its first has rounded the other way.
  Bytes before_;
  Bytes equal_items_;
  std::vector<Expected> expected_;
};

}  // namespace framejet::test
