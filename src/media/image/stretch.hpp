#pragma once

// Contrast stretching: maps samples of more than 8 bits to the 0..255 that models expect.

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/picture.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The sample values that map to black and white.
struct SampleRange {
  double low = 0;
  double high = 0;
};

/// Row-wise access to a picture with samples of any numeric type.
struct DeepSamples {
  Size size;
  int channels = 1;
  /// Fills `row` with interleaved samples. Missing values are NaN.
  std::function<void(int y, std::span<double> row)> read_row;
};

/// Returns the lowest and highest value, ignoring outliers such as dead pixels.
SampleRange used_range(const DeepSamples& samples);

/// True if the range covers so little of `full_scale` that the picture would look flat. False for a
/// constant picture, which has nothing to stretch.
bool is_narrow(SampleRange range, double full_scale);

/// Allocates an uninitialised GRAY8, RGB24 or RGB0 frame for 1, 3 or 4 channels.
av::FramePtr make_8_bit_frame(Size size, int channels);

/// Maps `range` to 0..255. Values outside it are clipped, and NaN becomes black.
av::FramePtr to_8_bits(const DeepSamples& samples, SampleRange range);

/// True for grey, with or without alpha.
bool is_grey(const AVFrame& frame);

/// If a grey or RGB frame of more than 10 bits uses at most a quarter of its range, replaces it
/// with a stretched 8-bit frame and returns the range used.
std::optional<SampleRange> stretch_narrow_range(av::FramePtr& frame);

/// Call once for each source.
void report_stretch(std::string_view name, SampleRange range);

}  // namespace framejet
