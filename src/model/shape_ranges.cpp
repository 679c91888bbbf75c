#include "model/shape_ranges.hpp"

#include <algorithm>

#include "framejet/error.hpp"

namespace framejet {
namespace {

bool has_batch_axis(const ShapeRange& range) { return range.smallest[0] != range.largest[0]; }

Shape one_item(Shape shape, const ShapeRange& range) {
  shape[0] = has_batch_axis(range) ? 1 : shape[0];
  return shape;
}

bool lies_in(const Shape& shape, const ShapeRange& range) {
  return std::ranges::equal(range.smallest, shape, std::less_equal()) &&
         std::ranges::equal(shape, range.largest, std::less_equal());
}

}  // namespace

std::optional<BatchRange> batch_range(const EngineOptions& options) {
  for (const auto& [input, range] : options.shape_ranges) {
    if (has_batch_axis(range)) {
      return BatchRange{static_cast<int>(options.shapes.at(input)[0]),
                        static_cast<int>(range.largest[0])};
    }
  }
  return std::nullopt;
}

InputShapes item_shapes(const EngineOptions& options, RangePoint point) {
  InputShapes fed;
  for (const auto& [input, range] : options.shape_ranges) {
    if (point != RangePoint::kUsual) {
      fed[input] = point == RangePoint::kSmallest ? range.smallest : range.largest;
    }
  }
  return item_shapes(options, fed);
}

InputShapes item_shapes(const EngineOptions& options, const InputShapes& fed) {
  InputShapes shapes = options.shapes;
  for (const auto& [input, range] : options.shape_ranges) {
    const Shape& shape = fed.contains(input) ? fed.at(input) : options.shapes.at(input);
    if (!lies_in(shape, range)) {
      throw ModelError("the input '{}' is {}; it must be from {} to {}", input, to_string(shape),
                       to_string(range.smallest), to_string(range.largest));
    }
    shapes[input] = one_item(shape, range);
  }
  return shapes;
}

}  // namespace framejet
