#include "compiler/onnx/file.hpp"
#include "framejet/npy.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

/// The parameter is the device. On the CPU, `check` simulates a GPU's rounding.
class CheckCommand : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") {
      REQUIRE_GPU();
    }
  }

  /// A model of three layers, in which `loud` overflows float16.
  std::string write_model(const Shape& input = {1, 8, 4, 4}) const {
    const auto weights = [](float size) {
      return test::random_tensor({8, 8, 1, 1}, 1, size / 2, size);
    };
    const onnx::File file{.opset = 17,
                          .inputs = {{"x", DataType::kFloat32, input}},
                          .outputs = {{"y", DataType::kFloat32}},
                          .nodes = {{"calm", "Conv", {"x", "w100"}, {"a"}},
                                    {"loud", "Conv", {"a", "w100"}, {"b"}},
                                    {"quiet", "Conv", {"b", "w0"}, {"y"}}},
                          .initializers = {{"w100", weights(100)}, {"w0", weights(1e-3F)}}};
    return folder.write("model.onnx", onnx::serialize(file));
  }

  test::Outcome check(test::Words words) const {
    words.insert(words.begin(),
                 {test::program("framejet"), "check", "--device", GetParam(), "--tune", "off"});
    return test::Process(folder.path(), words).wait();
  }

  const test::ScratchFolder folder;
};
INSTANTIATE_TEST_SUITE_P(Cpu, CheckCommand, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Gpu, CheckCommand, testing::Values("cuda"));

TEST_P(CheckCommand, NamesTheLayerThatOverflowsAndAPinMendsIt) {
  const test::Outcome broken = check({write_model(), "--precision", "fp16"});
  EXPECT_EQ(broken.status, 1) << broken.err;
  EXPECT_THAT(broken.out, ContainsRegex("first drift +loud "));

  const test::Outcome mended =
      check({write_model(), "--precision", "fp16", "--layer-precision", "quiet=tf32"});
  EXPECT_EQ(mended.status, 0) << mended.out << mended.err;
  EXPECT_THAT(mended.out, HasSubstr("no layer drifts past 3e-02"));
}

TEST_P(CheckCommand, TakesTensorsAndHoldsFloat32ToItsOwnTolerance) {
  write_npy(folder / "x.npy", test::random_tensor({3, 8, 4, 4}, 2, 0, 1));
  const test::Outcome outcome = check({write_model(), "--precision", "fp32", "--input", "x=x.npy"});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("in fp32, on 3 items"));
  EXPECT_THAT(outcome.out, HasSubstr("no layer drifts past 1e-04"));
}

TEST_P(CheckCommand, TakesTensorsOfAnySizeWithinARange) {
  write_npy(folder / "x.npy", test::random_tensor({3, 8, 6, 6}, 2, 0, 1));
  const test::Outcome outcome =
      check({write_model({-1, 8, -1, -1}), "--precision", "fp32", "--input", "x=x.npy", "--shape",
             "x=1x8x2x2:2x8x4x4:4x8x8x8"});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("on 3 items"));
}

TEST_P(CheckCommand, FollowsADetectorThatSortsThroughARealPicture) {
  REQUIRE_ASSET("models/deimv2_femto.onnx");
  const test::Outcome outcome =
      check({test::asset("models/deimv2_femto.onnx"), test::asset("images/bus.jpg"), "--precision",
             "fp16", "--tolerance", "0.1"});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("TopK"));
}

TEST_P(CheckCommand, SaysWhatIsWrongWithItsArguments) {
  EXPECT_THAT(check({write_model(), "clip.mp4"}).err,
              HasSubstr("a frame cannot feed the input 'x'"));
  EXPECT_EQ(check({write_model(), "--frames", "0"}).status, 2);
  EXPECT_EQ(check({write_model(), "--set", "score=1"}).status, 2);
  EXPECT_THAT(check({write_model(), "--layer-precision", "soft=fp32"}).err,
              HasSubstr("no layer is named like 'soft'"));
}

}  // namespace
}  // namespace framejet
