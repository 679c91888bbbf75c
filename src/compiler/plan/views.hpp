#pragma once

// The arithmetic of strided views.

#include <optional>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Convolutions move channels in pieces of this size.
inline constexpr int kVectorBytes = 16;

/// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

AxisOrder row_major_order(std::size_t rank);
inline AxisOrder channels_last_order() { return {0, 2, 3, 1}; }
AxisOrder order_of(const Layout& layout);

/// Axes in `order` with no gaps, except that the innermost is padded to a `multiple`.
Layout ordered_layout(const TensorType& stored, const AxisOrder& order, std::int64_t multiple = 1);

bool is_view(const Op& op);
/// The result of a view of `input`. A Reshape has none if strides cannot describe it.
std::optional<Placement> apply_view(const Op& view, const Placement& input);
/// Where the input of a Reshape or a Transpose must lie for the result to lie at `result`.
std::optional<Placement> undo_view(const Op& view, const Shape& input, const Placement& result);

/// True if an NCHW tensor has its channels side by side.
bool has_adjacent_channels(const Layout& layout);
/// True if, besides, it is stored as `element` and each pixel starts on a whole vector.
bool conv_can_read(const Placement& image, DataType element);

}  // namespace framejet
