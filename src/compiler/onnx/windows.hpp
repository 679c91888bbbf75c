#pragma once

// Lowers ONNX's 1-D, 2-D and 3-D sliding windows to the IR, whose windows are always 2-D.

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {

struct Window1d {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int after = 0;

  std::int64_t reach() const { return std::int64_t{size - 1} * dilation + 1; }
  /// The output's extent. Throws a ModelError if the window does not fit.
  std::int64_t count(std::int64_t extent) const;
};
using WindowNd = std::vector<Window1d>;

enum class AutoPad { kNone, kValid, kSameUpper, kSameLower };
AutoPad read_auto_pad(Call& call);
void share_padding(Window1d& dim, std::int64_t total, AutoPad mode);

/// Returns `number`, or throws a ModelError if it is outside `minimum` to op::kMaxWindowNumber.
int window_number(std::string_view name, std::int64_t number, int minimum);
/// Reads a list attribute of `count` window numbers, each of which defaults to `minimum`.
std::vector<int> window_numbers(Call& call, std::string_view name, std::size_t count, int minimum);

/// The extents after the batch and channel axes. Throws a ModelError unless there are 1 to 3.
Shape spatial_extents(const Call& call, ValueId x);
/// Reads the window's attributes, except auto_pad. `sizes` overrides the attribute kernel_shape.
WindowNd read_window(Call& call, std::size_t count, const std::optional<Shape>& sizes = {});
WindowNd read_padded_window(Call& call, ValueId image, const std::optional<Shape>& sizes = {});
op::Window window_2d(const Window1d& down, const Window1d& across);

/// im2col: turns [N, C, ...] into [N, C, kernel taps, output positions...].
ValueId unfold(Call& call, ValueId image, const WindowNd& window, double fill);

struct Filter {
  ValueId weights = 0;
  std::optional<ValueId> bias;
  int groups = 1;
};

/// Convolves over 1 to 3 spatial axes. The weights need not be constant.
ValueId convolve(Call& call, ValueId image, const Filter& filter, const WindowNd& window);
/// Convolves with the window and group count from the node's attributes.
ValueId convolve(Call& call, ValueId image, ValueId weights, std::optional<ValueId> bias);

}  // namespace framejet::onnx
