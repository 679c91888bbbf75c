#pragma once

// Kernels are made for one item of one shape. So a range of shapes comes apart into batch sizes,
// where its first axis varies, and into the shapes of an item.

#include <optional>

#include "framejet/engine_options.hpp"

namespace framejet {

struct BatchRange {
  int usual = 1;
  int largest = 1;
};

/// Empty unless the first axis of some range varies.
std::optional<BatchRange> batch_range(const EngineOptions& options);

enum class RangePoint { kSmallest, kUsual, kLargest };

/// For each input in `options.shapes`.
InputShapes item_shapes(const EngineOptions& options, RangePoint point);

/// The same, but the inputs that have a range take their shapes from `fed`, if they are there.
/// Throws a ModelError that gives the range, for one that is outside it.
InputShapes item_shapes(const EngineOptions& options, const InputShapes& fed);

}  // namespace framejet
