#include "vision/draw/shapes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace framejet::draw {
namespace {

int sample_for(const Canvas& canvas, int channel, Color color) {
  const auto& row = canvas.from_rgb[channel];
  const float value = row[0] * color.red + row[1] * color.green + row[2] * color.blue + row[3];
  return static_cast<int>(std::lround(std::clamp(value, 0.0F, 255.0F)));
}

/// The samples of a channel that a rectangle of pixels touches.
Rect samples_under(const Rect& rect, Size size, int shift) {
  return {std::clamp(rect.left, 0, size.width) >> shift,
          std::clamp(rect.top, 0, size.height) >> shift,
          (std::clamp(rect.right, 0, size.width) + shift) >> shift,
          (std::clamp(rect.bottom, 0, size.height) + shift) >> shift};
}

/// The mean over the square of `1 << shift` pixels at (x, y) of the mask.
int coverage_at(const TextMask& text, int x, int y, int shift) {
  int sum = 0;
  for (int row = std::max(y, 0); row <= std::min(y + shift, text.height - 1); ++row) {
    for (int column = std::max(x, 0); column <= std::min(x + shift, text.width - 1); ++column) {
      sum += text.coverage[row * text.width + column];
    }
  }
  return sum >> 2 * shift;
}

}  // namespace

void fill_rect(const Canvas& canvas, const Rect& rect, Color color) {
  for (int i = 0; i < 3; ++i) {
    const Canvas::Channel channel = canvas.channels[i];
    const Rect part = samples_under(rect, canvas.size, channel.shift);
    const int value = sample_for(canvas, i, color);
    for (int y = part.top; y < part.bottom && part.left < part.right; ++y) {
      std::uint8_t* row = channel.row(y);
      if (channel.step_bytes == 1) {
        std::memset(row + part.left, value, part.right - part.left);
        continue;
      }
      for (int x = part.left; x < part.right; ++x) {
        row[x * channel.step_bytes] = value;
      }
    }
  }
}

void outline_rect(const Canvas& canvas, const Rect& rect, int thickness, Color color) {
  const auto [left, top, right, bottom] = rect;
  fill_rect(canvas, {left, top, right, std::min(top + thickness, bottom)}, color);
  fill_rect(canvas, {left, std::max(bottom - thickness, top), right, bottom}, color);
  fill_rect(canvas, {left, top, std::min(left + thickness, right), bottom}, color);
  fill_rect(canvas, {std::max(right - thickness, left), top, right, bottom}, color);
}

void draw_text(const Canvas& canvas, const TextMask& text, int x, int y, Color color) {
  const Rect ink{x + text.left, y + text.top, x + text.left + text.width,
                 y + text.top + text.height};
  for (int i = 0; i < 3; ++i) {
    const Canvas::Channel channel = canvas.channels[i];
    const int shift = channel.shift;
    const Rect part = samples_under(ink, canvas.size, shift);
    const int value = sample_for(canvas, i, color);
    for (int row = part.top; row < part.bottom; ++row) {
      for (int column = part.left; column < part.right; ++column) {
        const int share =
            coverage_at(text, (column << shift) - ink.left, (row << shift) - ink.top, shift);
        std::uint8_t& sample = channel.row(row)[column * channel.step_bytes];
        sample = (sample * (255 - share) + value * share + 127) / 255;
      }
    }
  }
}

}  // namespace framejet::draw
