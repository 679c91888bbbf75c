#include "compiler/ir/placement.hpp"

namespace framejet {
namespace {

/// The strides for a reshape without a copy, if possible. From the innermost axis outwards, each
/// new axis is cut from a run of contiguous old axes; this fails if a new axis would span a gap.
std::optional<Strides> reshaped_strides(const Layout& from, const Shape& shape) {
  if (element_count(shape) == 0) {
    return row_major_strides(shape);
  }
  Strides strides(shape.size());
  std::size_t next = from.shape.size();
  std::int64_t run = 1;  // What remains of the current run of contiguous axes.
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      --next;
      if (from.shape[next] == 1) {
        continue;
      }
      if (run == 1) {
        stride = from.strides[next];
      } else if (from.strides[next] != stride * run) {
        return std::nullopt;
      }
      run *= from.shape[next];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

}  // namespace

bool is_view(const Op& op) {
  return holds_any<op::Reshape, op::Transpose, op::Slice, op::Expand>(op);
}

std::optional<Placement> apply_view(const Op& view, const Placement& input) {
  const Layout& from = input.layout;
  Placement result = input;
  Layout& to = result.layout;
  if (const auto* reshape = std::get_if<op::Reshape>(&view)) {
    std::optional<Strides> strides = reshaped_strides(from, reshape->shape);
    if (!strides) {
      return std::nullopt;
    }
    to.shape = reshape->shape;
    to.strides = *std::move(strides);
  } else if (const auto* transpose = std::get_if<op::Transpose>(&view)) {
    for (std::size_t axis = 0; axis < to.shape.size(); ++axis) {
      to.shape[axis] = from.shape[transpose->order[axis]];
      to.strides[axis] = from.strides[transpose->order[axis]];
    }
  } else if (const auto* slice = std::get_if<op::Slice>(&view)) {
    result.offset += slice->start * from.strides[slice->axis];
    to.shape[slice->axis] = slice->count;
    to.strides[slice->axis] *= slice->count > 1 ? slice->step : 1;  // A huge step could overflow.
  } else {
    to.shape = std::get<op::Expand>(view).shape;
    for (std::size_t axis = 0; axis < to.shape.size(); ++axis) {
      to.strides[axis] = to.shape[axis] == from.shape[axis] ? from.strides[axis] : 0;
    }
  }
  return result;
}

std::optional<Placement> undo_view(const Op& view, const Shape& input, const Placement& result) {
  if (holds_any<op::Reshape>(view)) {
    return apply_view(op::Reshape{input}, result);
  }
  if (const auto* transpose = std::get_if<op::Transpose>(&view)) {
    return apply_view(op::Transpose{inverse_order(transpose->order)}, result);
  }
  return std::nullopt;
}

bool has_adjacent_channels(const Layout& layout) {
  return layout.shape[1] == 1 || layout.strides[1] == 1;
}

bool conv_can_read(const Placement& image, DataType element) {
  const Layout& layout = image.layout;
  const int vector = kVectorBytes / size_bytes(element);
  const auto is_vector_aligned = [&](int axis) {
    return layout.shape[axis] == 1 || layout.strides[axis] % vector == 0;
  };
  return layout.element == element && has_adjacent_channels(layout) && image.offset % vector == 0 &&
         layout.item_stride % vector == 0 && is_vector_aligned(0) && is_vector_aligned(2) &&
         is_vector_aligned(3);
}

}  // namespace framejet
