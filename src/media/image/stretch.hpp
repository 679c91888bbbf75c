#pragma once

// Brings samples of more than 8 bits to the 0 to 255 that models were trained on.

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/picture.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// The sample values that stand for black and for white.
struct SampleRange {
  double low = 0;
  double high = 0;
};

/// A picture with samples of any type.
struct DeepSamples {
  Size size;
  int channels = 1;  ///< 1, 3 or 4.
  /// Gives a row's samples, pixel by pixel. Those that hold no value are NaN.
  std::function<void(int y, std::span<double> row)> read_row;
};

/// From the lowest value to the highest, less a few that lie far from all others, as a sensor's
/// dead pixels do.
SampleRange used_range(const DeepSamples& samples);

/// Whether the band is too thin a part of a scale to show anything on it. A picture of one value
/// has nothing to show, so its band is not narrow.
bool is_narrow(SampleRange range, double full_scale);

/// Grey, RGB, or RGB with a fourth byte. Its pixels are not cleared.
av::FramePtr make_8_bit_frame(Size size, int channels);

/// Values outside the band are clipped, and NaN is black.
av::FramePtr to_8_bits(const DeepSamples& samples, SampleRange range);

/// With or without alpha.
bool is_grey(const AVFrame& frame);

/// Replaces a grey or RGB frame of more than 10 bits whose band is narrow, and returns that band.
std::optional<SampleRange> stretch_narrow_range(av::FramePtr& frame);

/// Tells the user, for the first such picture of a source.
void report_stretch(std::string_view name, SampleRange range);

}  // namespace framejet
