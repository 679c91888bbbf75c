#include "framejet/engine_options.hpp"

#include "framejet/error.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

TEST(EngineOptions, ReadsSizesOfMemory) {
  EXPECT_EQ(parse_byte_size("2GiB"), std::int64_t{2} << 30);
  EXPECT_EQ(parse_byte_size("0.5 MiB"), 1 << 19);
  EXPECT_EQ(parse_byte_size("1.5GB"), 1'500'000'000);
  EXPECT_EQ(parse_byte_size("4096"), 4096);
  for (const char* text : {"", "GiB", "0", "-1GiB", "2G", "nanGiB", "1e30", "2GiB "}) {
    EXPECT_THAT([&] { parse_byte_size(text); }, fails_with<ConfigError>("as in 2GiB")) << text;
  }
}

TEST(EngineOptions, ReadsLibraries) {
  EXPECT_EQ(to_string(parse_libraries("cudnn,cublaslt,cudnn")), "cublaslt,cudnn");
  EXPECT_EQ(parse_libraries("cudnn"), std::vector{KernelLibrary::kCudnn});
  EXPECT_TRUE(parse_libraries("none").empty());
  for (const char* text : {"", "cudnn,", "cublas"}) {
    EXPECT_THAT([&] { parse_libraries(text); }, fails_with<ConfigError>("cublaslt")) << text;
  }
  EXPECT_THAT([] { parse_libraries("cudnn,none"); }, fails_with<ConfigError>("stand alone"));
}

TEST(EngineOptions, LibrariesComeWithFullTuningOrByName) {
  EXPECT_EQ(to_string(chosen_libraries({})), "none");
  EXPECT_EQ(to_string(chosen_libraries({.tuning = Tuning::kFull})), "cublaslt,cudnn");
  EXPECT_EQ(to_string(chosen_libraries({.libraries = parse_libraries("cudnn")})), "cudnn");
  EXPECT_TRUE(
      chosen_libraries({.tuning = Tuning::kFull, .libraries = parse_libraries("none")}).empty());
}

TEST(EngineOptions, SplitsALayersPrecisionAtTheLastEqualsSign) {
  EXPECT_EQ(parse_layer_precision("a=b/*=tf32"), (LayerPrecision{"a=b/*", Precision::kTf32}));
  for (const char* text : {"fp32", "=fp32", "a=", "a=fp64"}) {
    EXPECT_THROW(parse_layer_precision(text), ConfigError) << text;
  }
}

TEST(EngineOptions, ReadsRangesOfShapes) {
  EngineOptions options;
  set_shape(options, "x", "1x3:2x4:8x4");
  EXPECT_EQ(options.shapes.at("x"), (Shape{2, 4}));
  EXPECT_EQ(options.shape_ranges.at("x"), (ShapeRange{{1, 3}, {8, 4}}));
  for (const char* text : {"1:2", "1:2:3:4", "2:1:3", "1:3:2", "1:1x2:2x2", "1::2", "1:2:2000"}) {
    EXPECT_THROW(set_shape(options, "x", text), ConfigError) << text;
  }
  set_shape(options, "x", "5x5");
  EXPECT_TRUE(options.shape_ranges.empty());
}

}  // namespace
}  // namespace framejet::test
