#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/ops.hpp"
#include "framejet/calibrate.hpp"

namespace framejet {

/// A histogram of a tensor's absolute values. A bin is a float's leading bits, so one pass suffices
/// without knowing the range: there are 128 bins per power of two, from 2^-16 to 2^16.
class MagnitudeHistogram {
 public:
  /// An operator that computes one tensor's bin counts on the device that holds the tensor.
  static op::Custom counting_op();

  MagnitudeHistogram();
  void add(const Tensor& counts);

  /// The clipping threshold for INT8. It is 0 if all values were zero, or any overflowed float16.
  float choose_range(const CalibrateOptions& options) const;

 private:
  std::vector<std::int64_t> counts_;
};

}  // namespace framejet
