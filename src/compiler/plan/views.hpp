#pragma once

#include <optional>
#include <vector>

#include "compiler/plan/plan.hpp"

namespace framejet {

/// Convolution kernels load and store channels in vectors of this size.
inline constexpr int kVectorBytes = 16;

/// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

inline AxisOrder channels_last_order() { return {0, 2, 3, 1}; }
AxisOrder order_of(const Layout& layout);

/// A dense layout with axes in `order`, whose innermost extent is rounded up to `multiple`.
Layout ordered_layout(const TensorType& stored, const AxisOrder& order, std::int64_t multiple = 1);

bool is_view(const Op& op);
/// The placement of a view of `input`. Returns nullopt for a Reshape that needs a copy.
std::optional<Placement> apply_view(const Op& view, const Placement& input);
/// Inverts apply_view for a Reshape or Transpose: the input placement that would give `result`.
std::optional<Placement> undo_view(const Op& view, const Shape& input, const Placement& result);

bool has_adjacent_channels(const Layout& layout);
/// True if the image is stored as `element`, with contiguous channels and vector-aligned pixels.
bool conv_can_read(const Placement& image, DataType element);

}  // namespace framejet
