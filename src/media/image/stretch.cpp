#include "media/image/stretch.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/log.hpp"

namespace framejet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<double> make_sample_row(const DeepSamples& samples) {
  return std::vector<double>(static_cast<std::size_t>(samples.size.width) * samples.channels);
}

/// Estimates, from a subsampled grid, the range outside which values are outliers.
SampleRange plausible_range(const DeepSamples& samples) {
  constexpr int kGridSide = 256;
  constexpr std::size_t kSamplesPerOutlier = 1000;
  std::vector<double> row = make_sample_row(samples);
  std::vector<double> grid;
  const int column_step = samples.channels * (1 + samples.size.width / kGridSide);
  for (int y = 0; y < samples.size.height; y += 1 + samples.size.height / kGridSide) {
    samples.read_row(y, row);
    for (std::size_t at = 0; at < row.size(); at += column_step) {
      std::copy_if(&row[at], &row[at] + samples.channels, std::back_inserter(grid),
                   [](double value) { return std::isfinite(value); });
    }
  }
  if (!grid.empty()) {
    const auto ranked = [&](std::size_t rank) {
      std::ranges::nth_element(grid, grid.begin() + static_cast<std::ptrdiff_t>(rank));
      return grid[rank];
    };
    const std::size_t outliers = grid.size() / kSamplesPerOutlier;
    const double low = ranked(outliers);
    const double high = ranked(grid.size() - 1 - outliers);
    if (high > low) {
      return {low - 2 * (high - low), high + 2 * (high - low)};
    }
  }
  return {-kInfinity, kInfinity};
}

}  // namespace

SampleRange used_range(const DeepSamples& samples) {
  const SampleRange plausible = plausible_range(samples);
  SampleRange used{kInfinity, -kInfinity};
  std::vector<double> row = make_sample_row(samples);
  for (int y = 0; y < samples.size.height; ++y) {
    samples.read_row(y, row);
    for (const double value : row) {
      if (value > plausible.low && value < plausible.high) {
        used = {std::min(used.low, value), std::max(used.high, value)};
      }
    }
  }
  return used.low <= used.high ? used : SampleRange{};
}

bool is_narrow(SampleRange range, double full_scale) {
  // The limit is a quarter so that 14-bit sensor data stored in 16 bits counts as narrow.
  return range.high > range.low && range.high - range.low <= full_scale / 4;
}

av::FramePtr make_8_bit_frame(Size size, int channels) {
  const AVPixelFormat color = channels == 3 ? AV_PIX_FMT_RGB24 : AV_PIX_FMT_RGB0;
  return av::make_frame(channels == 1 ? AV_PIX_FMT_GRAY8 : color, size.width, size.height);
}

av::FramePtr to_8_bits(const DeepSamples& samples, SampleRange range) {
  av::FramePtr frame = make_8_bit_frame(samples.size, samples.channels);
  const double gain = range.high > range.low ? 255 / (range.high - range.low) : 0;
  std::vector<double> row = make_sample_row(samples);
  for (int y = 0; y < frame->height; ++y) {
    samples.read_row(y, row);
    std::uint8_t* target = frame->data[0] + std::ptrdiff_t{y} * frame->linesize[0];
    std::ranges::transform(row, target, [&](double value) {
      const double level = (value - range.low) * gain + 0.5;
      return static_cast<std::uint8_t>(level > 0 ? std::min(level, 255.0) : 0);
    });
  }
  return frame;
}

bool is_grey(const AVFrame& frame) {
  const int components = av::pixel_layout(frame.format).nb_components;
  return components == 1 || components == 2;
}

std::optional<SampleRange> stretch_narrow_range(av::FramePtr& frame) {
  const AVPixFmtDescriptor& format = av::pixel_layout(frame->format);
  const int depth = format.comp[0].depth;
  constexpr std::uint64_t kUnsuitable = AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER;
  if (depth <= 10 || depth > 16 || (format.flags & kUnsuitable) != 0 ||
      (!is_grey(*frame) && (format.flags & AV_PIX_FMT_FLAG_RGB) == 0)) {
    return std::nullopt;
  }
  const int channels = is_grey(*frame) ? 1 : 3;
  std::vector<std::uint16_t> line(frame->width);
  const auto read_row = [&](int y, std::span<double> row) {
    for (int channel = 0; channel < channels; ++channel) {
      av_read_image_line(line.data(), const_cast<const std::uint8_t**>(frame->data),
                         frame->linesize, &format, 0, y, channel, frame->width, 0);
      for (std::size_t x = 0; x < line.size(); ++x) {
        row[x * channels + channel] = line[x];
      }
    }
  };
  const DeepSamples samples{{frame->width, frame->height}, channels, read_row};
  const SampleRange range = used_range(samples);
  if (!is_narrow(range, (1 << depth) - 1)) {
    return std::nullopt;
  }
  av::FramePtr stretched = to_8_bits(samples, range);
  av_frame_copy_props(stretched.get(), frame.get());
  stretched->color_range = AVCOL_RANGE_JPEG;
  frame = std::move(stretched);
  return range;
}

void report_stretch(std::string_view name, SampleRange range) {
  log::info(
      "{}: its values lie between {:.7g} and {:.7g}, so each such picture is stretched from its "
      "own lowest value to its highest",
      name, range.low, range.high);
}

}  // namespace framejet
