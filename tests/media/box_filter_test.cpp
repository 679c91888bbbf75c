#include "media/pixels/box_filter.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <random>

namespace framejet {
namespace {

double sample_at(const Picture& picture, int component, int x, int y) {
  const Component& part = picture.components[component];
  std::uint16_t sample = 0;
  std::memcpy(&sample,
              part.data + std::ptrdiff_t{y >> part.shift_y} * part.pitch_bytes +
                  std::ptrdiff_t{x >> part.shift_x} * part.step_bytes,
              picture.sample_bytes);
  return sample;
}

TEST(BoxFilter, EachPixelIsTheMeanOfItsSquareInNv12AndP016) {
  constexpr int kPitch = 300;
  std::vector<std::uint8_t> bytes(std::size_t{kPitch} * 96);
  std::ranges::generate(bytes, std::minstd_rand(1));
  for (const auto& [depth, side] : {std::pair(1, 2), {1, 64}, {2, 4}}) {
    const std::uint8_t* chroma = &bytes[std::size_t{kPitch} * 64];
    const Picture picture{{{{bytes.data(), kPitch, depth},
                            {chroma, kPitch, 2 * depth, 1, 1},
                            {chroma + depth, kPitch, 2 * depth, 1, 1}}},
                          depth,
                          {128, 64}};
    ASSERT_TRUE(can_box_filter(picture, side));
    EXPECT_FALSE(can_box_filter(picture, side + 1));
    std::vector<std::uint8_t> samples;
    const Picture small = box_filtered(picture, side, samples);
    ASSERT_EQ(small.size, (Size{128 / side, 64 / side}));
    for (int i = 0; i < 3 * small.size.width * small.size.height; ++i) {
      const int x = i / 3 % small.size.width;
      const int y = i / 3 / small.size.width;
      double sum = 0;
      for (int j = 0; j < side * side; ++j) {
        sum += sample_at(picture, i % 3, x * side + j % side, y * side + j / side);
      }
      ASSERT_NEAR(sample_at(small, i % 3, x, y), sum / (side * side), 0.51) << x << ", " << y;
    }
  }
}

}  // namespace
}  // namespace framejet
