#include "cascade/crop_copier.hpp"

#include <random>
#include <set>

#include "preprocess/crops.hpp"
#include "preprocess/sampler.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

constexpr Size kStored{61, 47};
constexpr int kPitch = 256;

/// Planar, semi-planar in 16 bits, packed 4:2:2, BGR and grey, all within one block of bytes.
std::vector<Picture> pictures_in(const std::uint8_t* data) {
  const std::uint8_t* second = data + std::ptrdiff_t{kPitch} * 48;
  const std::uint8_t* third = data + std::ptrdiff_t{kPitch} * 72;
  std::vector<Picture> pictures{
      {{{{data, kPitch}, {second, kPitch, 1, 1, 1}, {third, kPitch, 1, 1, 1}}}},
      {{{{data, kPitch, 2}, {second, kPitch, 4, 1, 1}, {second + 2, kPitch, 4, 1, 1}}}, 2},
      {{{{data + 1, kPitch, 2}, {data, kPitch, 4, 1}, {data + 2, kPitch, 4, 1}}}},
      {{{{data + 2, kPitch, 3}, {data + 1, kPitch, 3}, {data, kPitch, 3}}}},
      {{{{data, kPitch}, {data, kPitch}, {data, kPitch}}}}};
  for (Picture& picture : pictures) {
    picture.size = kStored;
    for (int i = 0; i < 3; ++i) {
      picture.to_rgb[i][i] = picture.sample_bytes == 2 ? 1.0F / 257 : 1;
    }
  }
  return pictures;
}

Tensor sampled(const Region& region) {
  const ImagePort port = image_port({DataType::kFloat32, {1, 3, 24, 32}});
  Tensor input(port.type);
  sample(region, port, {}, input);
  return input;
}

/// `copy` must return a crop in host memory.
void expect_copies_to_read_as_their_originals(const std::function<CropCopy(Picture, Box)>& copy) {
  std::vector<std::uint8_t> bytes(std::size_t{kPitch} * 96);
  std::ranges::generate(bytes, std::minstd_rand());
  for (Picture picture : pictures_in(bytes.data())) {
    for (int orientation = 1; orientation <= 8; ++orientation) {
      picture.orientation = static_cast<Orientation>(orientation);
      for (const Box& box : {Box{11, 13, 30, 28}, Box{0, 0, 9, 9}, Box{30, 30, 47, 47}}) {
        const Region region =
            crop_regions(picture, {.box = box}, {{32, 24}, Fit::kLetterbox, 0.1F})[0];
        const CropCopy crop = copy(picture, source_bounds(region));
        EXPECT_LT(crop.frame.picture.size.width, 35);
        const Tensor expected = sampled(region);
        const Tensor found = sampled(crop.redirect(region));
        const std::vector<float> wanted = test::values_of<float>(expected);
        ASSERT_THAT(test::values_of<float>(found),
                    testing::Pointwise(testing::FloatNear(0.01F), wanted));
      }
    }
  }
}

TEST(CropCopying, ACopyReadsAsItsOriginalInEveryLayoutAndOrientation) {
  CropCopier copier(nullptr, nullptr);
  expect_copies_to_read_as_their_originals(
      [&](const Picture& picture, const Box& area) { return copier.crop(picture, nullptr, area); });
}

TEST(CropCopyingGpu, SoDoesOneThatHasBeenOnTheGpuWhoseMemoryIsReused) {
  REQUIRE_GPU();
  CropCopier up(nullptr, test::gpu());
  CropCopier across(test::gpu(), test::gpu());
  CropCopier down(test::gpu(), nullptr);
  std::set<const void*> blocks;
  expect_copies_to_read_as_their_originals([&](const Picture& picture, const Box& area) {
    const Box all{0, 0, 99, 99};
    const Frame whole = up.crop(picture, nullptr, all).frame;
    CropCopy crop = across.crop(whole.picture, whole.ready, area);
    blocks.insert(crop.frame.ready);
    const Frame fetched = down.crop(crop.frame.picture, crop.frame.ready, all).frame;
    down.wait();
    crop.frame = fetched;
    return crop;
  });
  EXPECT_EQ(blocks.size(), 1);
  EXPECT_GT(down.bytes_to_host(), 0);
}

}  // namespace
}  // namespace framejet
