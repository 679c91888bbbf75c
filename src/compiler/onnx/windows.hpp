#pragma once

// Windows that slide over one to three axes, where the graph's own slide over two.

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {

/// A window's way along one axis.
struct Window1d {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int after = 0;

  std::int64_t reach() const { return std::int64_t{size - 1} * dilation + 1; }
  /// How many places it takes. Throws a ModelError if none.
  std::int64_t count(std::int64_t extent) const;
};
using WindowNd = std::vector<Window1d>;

enum class AutoPad { kNone, kValid, kSameUpper, kSameLower };
AutoPad read_auto_pad(Call& call);
void share_padding(Window1d& dim, std::int64_t total, AutoPad mode);

/// Checks the number against what an op::Window holds.
int window_number(std::string_view name, std::int64_t number, int minimum);
/// An attribute of `count` such numbers, whose default is `minimum`.
std::vector<int> window_numbers(Call& call, std::string_view name, std::size_t count, int minimum);

/// The extents after the batch and the channels. Throws a ModelError unless there are 1 to 3.
Shape spatial_extents(const Call& call, ValueId x);
/// Without automatic padding. `sizes` take the place of the attribute 'kernel_shape'.
WindowNd read_window(Call& call, std::size_t count, const std::optional<Shape>& sizes = {});
WindowNd read_padded_window(Call& call, ValueId image, const std::optional<Shape>& sizes = {});
op::Window window_2d(const Window1d& down, const Window1d& across);

/// What the windows see of [N, C, ...], as [N, C, taps, places...].
ValueId unfold(Call& call, ValueId image, const WindowNd& window, double fill);

struct Filter {
  ValueId weights = 0;
  std::optional<ValueId> bias;
  int groups = 1;
};

/// Of any spatial rank, and with weights that may be computed.
ValueId convolve(Call& call, ValueId image, const Filter& filter, const WindowNd& window);
/// The same, with the node's attributes.
ValueId convolve(Call& call, ValueId image, ValueId weights, std::optional<ValueId> bias);

}  // namespace framejet::onnx
