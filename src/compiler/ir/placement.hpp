#pragma once

// Where a tensor lies in memory, and where its views then lie.

#include <optional>

#include "base/tensor/layout.hpp"
#include "compiler/ir/ops.hpp"

namespace framejet {

struct Placement {
  int buffer = -1;          ///< -1 for a constant.
  std::int64_t offset = 0;  ///< In elements.
  Layout layout;
};

bool is_view(const Op& op);
/// The placement of a view of `input`. Returns nullopt for a Reshape that needs a copy.
std::optional<Placement> apply_view(const Op& view, const Placement& input);
/// Inverts apply_view for a Reshape or Transpose: the input placement that would give `result`.
std::optional<Placement> undo_view(const Op& view, const Shape& input, const Placement& result);

/// Convolution kernels load and store channels in vectors of this size.
inline constexpr int kVectorBytes = 16;

bool has_adjacent_channels(const Layout& layout);
/// True if the image is stored as `element`, with contiguous channels and vector-aligned pixels.
bool conv_can_read(const Placement& image, DataType element);

}  // namespace framejet
