#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/ops.hpp"
#include "framejet/calibrate.hpp"

namespace framejet {

/// Of magnitudes. A bin is the leading bits of a float, so one pass does without knowing the range:
/// there are 128 bins to each doubling, from 2^-16 to 2^16.
class MagnitudeHistogram {
 public:
  /// Gives one tensor's counts, on the device that has the tensor.
  static op::Custom counting_op();

  MagnitudeHistogram();
  void add(const Tensor& counts);

  /// The magnitude that INT8 should end at. It is 0 if there were only zeros, or anything past
  /// float16's range.
  float choose_range(const CalibrateOptions& options) const;

 private:
  std::vector<std::int64_t> counts_;
};

}  // namespace framejet
