#include "media/pixels/box_filter.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace framejet {
namespace {

/// Adds up whole rows first, with any interleaved components, since that loop is vectorised.
template <typename Sample>
void filter_component(const Component& part, Size size, int side, std::uint8_t* to) {
  using Sum = std::conditional_t<sizeof(Sample) == 1, std::uint16_t, std::uint32_t>;
  const int across = side >> part.shift_x;
  const int down = side >> part.shift_y;
  const std::size_t step = part.step_bytes / sizeof(Sample);
  const float share = 1.0F / static_cast<float>(across * down);
  std::vector<Sum> sums((std::size_t{1} * size.width * across - 1) * step + 1);
  const std::uint8_t* from = part.data;
  for (int y = 0; y < size.height; ++y) {
    std::ranges::fill(sums, 0);
    for (int row = 0; row < down; ++row, from += part.pitch_bytes) {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        Sample sample = 0;
        std::memcpy(&sample, from + i * sizeof sample, sizeof sample);
        sums[i] += sample;
      }
    }
    std::size_t next = 0;
    for (int x = 0; x < size.width; ++x, to += sizeof(Sample)) {
      int sum = 0;
      for (int column = 0; column < across; ++column, next += step) {
        sum += static_cast<int>(sums[next]);
      }
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround is slow.
      const auto mean = static_cast<Sample>(static_cast<float>(sum) * share + 0.5F);
      std::memcpy(to, &mean, sizeof mean);
    }
  }
}

}  // namespace

bool can_box_filter(const Picture& picture, int side) {
  return side <= kMaxBoxSide && picture.size.width % side == 0 && picture.size.height % side == 0 &&
         std::ranges::all_of(picture.components, [&](const Component& part) {
           return side % (1 << std::max(part.shift_x, part.shift_y)) == 0 && part.step_bytes > 0 &&
                  part.step_bytes % picture.sample_bytes == 0;
         });
}

Picture box_filtered(const Picture& picture, int side, std::vector<std::uint8_t>& samples) {
  Picture small = picture;
  small.size = {picture.size.width / side, picture.size.height / side};
  const int pitch_bytes = small.size.width * picture.sample_bytes;
  const std::size_t plane_bytes = std::size_t{1} * pitch_bytes * small.size.height;
  samples.resize(3 * plane_bytes);
  const auto filter =
      picture.sample_bytes == 1 ? filter_component<std::uint8_t> : filter_component<std::uint16_t>;
  for (std::size_t i = 0; i < 3; ++i) {
    filter(picture.components[i], small.size, side, &samples[i * plane_bytes]);
    small.components[i] = {&samples[i * plane_bytes], pitch_bytes, picture.sample_bytes};
  }
  return small;
}

}  // namespace framejet
