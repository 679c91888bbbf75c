#pragma once

// Kernels are compiled for one item of a static shape. So a min:opt:max range of shapes is split
// into a range of batch sizes, if its first axis varies, and the shapes of a single item.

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

/// The single-item shape of each input in `options.shapes`, at the given point of its range.
InputShapes item_shapes(const EngineOptions& options, RangePoint point);

/// The single-item shapes, where inputs that have a range take their shape from `fed` if it has
/// one. Throws a ModelError for a shape outside its range.
InputShapes item_shapes(const EngineOptions& options, const InputShapes& fed);

}  // namespace framejet
