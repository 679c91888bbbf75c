#include "framejet/tensor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/tensor/layout.hpp"
#include "framejet/engine_options.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using test::fails_with;
using testing::ElementsAre;

TEST(Half, EveryNumberSurvivesARoundTrip) {
  for (int bits = 0; bits <= 0xffff; ++bits) {
    Half half;
    half.bits = static_cast<std::uint16_t>(bits);
    const auto value = static_cast<float>(half);
    ASSERT_EQ(std::isnan(value), (bits & 0x7fff) > 0x7c00);
    ASSERT_TRUE(std::isnan(value) || Half(value).bits == bits) << bits;
  }
}

TEST(Half, RoundsToNearestEven) {
  EXPECT_EQ(static_cast<float>(Half(2049.0F)), 2048.0F);
  EXPECT_EQ(static_cast<float>(Half(2051.0F)), 2052.0F);
  EXPECT_EQ(static_cast<float>(Half(65519.0F)), 65504.0F);
  EXPECT_EQ(static_cast<float>(Half(-65520.0F)), -INFINITY);
  EXPECT_EQ(static_cast<float>(Half(0x1.8p-24F)), 0x1p-23F);
}

TEST(Tensor, RefusesAbsurdShapesBeforeAllocating) {
  EXPECT_THAT([] { element_count({1 << 20, 1 << 20}); }, fails_with<ModelError>("limit"));
  EXPECT_THAT([] { element_count({0, INT64_MAX, 4}); }, fails_with<ModelError>("limit"));
  EXPECT_THAT([] { element_count({2, -1}); }, fails_with<ModelError>("negative"));
}

TEST(Tensor, CastsSaturate) {
  const Tensor floats = Tensor::of<float>({4}, {-3.9F, 7.9F, 300, NAN});
  EXPECT_THAT(test::values_of<std::uint8_t>(floats.cast(DataType::kUint8)),
              ElementsAre(0, 7, 255, 0));
  EXPECT_THAT(test::values_of<std::int32_t>(floats.cast(DataType::kInt32)),
              ElementsAre(-3, 7, 300, 0));
}

TEST(Layout, ScatterAndGatherFollowTheStrides) {
  const Layout columns{DataType::kInt32, {2, 2}, {1, 3}};
  std::int32_t memory[5] = {};
  scatter(Tensor::of<float>({2, 2}, {1, 2, 3, 4}), columns, reinterpret_cast<std::byte*>(memory));
  EXPECT_THAT(memory, ElementsAre(1, 3, 0, 2, 4));
  EXPECT_THAT(test::values_of<std::int32_t>(gather(columns, reinterpret_cast<std::byte*>(memory))),
              ElementsAre(1, 2, 3, 4));
}

TEST(EngineOptions, WordsAreParsedOrExplained) {
  EXPECT_EQ(parse_device("cuda:1"), (Device{Device::Kind::kCuda, 1}));
  EXPECT_THAT(parse_shape("1x3x64"), ElementsAre(1, 3, 64));
  EXPECT_THAT([] { parse_device("cuda:x"); }, fails_with<ConfigError>("cuda:0"));
  EXPECT_THAT([] { parse_precision("half"); }, fails_with<ConfigError>("fp32, tf32, fp16 or int8"));
  EXPECT_THAT([] { parse_shape("1x3x"); }, fails_with<ConfigError>("not a shape"));
}

TEST(Gather, TransposesALargeMatrixOnSeveralThreads) {
  std::vector<std::int32_t> numbers(1000 * 301);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor transposed = gather({DataType::kInt32, {1, 301, 1000}, {0, 1, 301}},
                                   std::as_bytes(std::span(numbers)).data());
  std::ranges::transform(numbers, numbers.begin(), [](int i) { return i % 1000 * 301 + i / 1000; });
  EXPECT_TRUE(std::ranges::equal(transposed.values<std::int32_t>(), numbers));
}

}  // namespace
}  // namespace framejet
