#pragma once

// Pixels that go into a run, and that come out of one.

#include <optional>
#include <string>

#include "framejet/preprocess.hpp"
#include "framejet/results.hpp"
#include "framejet/tensor_view.hpp"

namespace framejet {

/// A frame for Pipeline::push. Its size may differ from the last one's.
struct PushedFrame {
  /// uint8, with any strides: height x width, or with 1, 3 or 4 channels last or first. A fourth
  /// channel is left out. They lie on the host, or on the GPU where the source's stages run.
  TensorView pixels;
  ColorOrder color = ColorOrder::kRgb;
  /// In seconds on any clock that never goes back. Records count from the first frame's. If empty:
  /// one period of the source's `fps` after the last frame.
  std::optional<double> time;
  std::string source;  ///< It may be left out where only one is pushed.
};

/// The upright picture, as uint8 RGB of height x width x 3. It is converted by this call, from any
/// thread and also after the run. Throws a ConfigError unless the run was configured with `pixels`.
Tensor pixels_of(const FrameResult& frame);

}  // namespace framejet
