#include "model/engine_file.hpp"

#include <filesystem>

#include "base/io/files.hpp"
#include "framejet/error.hpp"
#include "model/model_file.hpp"
#include "model/sections.hpp"
#include "model/small_models.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const BuildTarget kSampleTarget{"Sample GPU", 90, 12, "0.1.0", {1, 2, 4}};

/// `y = x + [3, 4]`, for any batch and any number of rows.
std::string open_sum_model() {
  onnx::File file = sum_model();
  file.inputs[0].shape = Shape{onnx::kOpenExtent, onnx::kOpenExtent, 2};
  file.initializers["w"] = Tensor::of<float>({2}, {3, 4});
  file.metadata["names"] = "{0: 'sum'}";
  return onnx::serialize(file);
}

std::string sample_engine_file() {
  EngineOptions options{.precision = Precision::kTf32,
                        .tuning = Tuning::kFull,
                        .layer_precisions = {{"a=*", Precision::kFp32}}};
  set_shape(options, "x", "1x1x2:2x3x2:4x9x2");
  return serialize(EngineFile{open_sum_model(), options, kSampleTarget, {{"key", "code"}}});
}

void expect_sample(const Model& model) {
  const Tensor zeros({DataType::kFloat32, {1, 3, 2}});
  const Tensor sum = reference::run(model.graph, {&zeros, 1})[0];
  EXPECT_THAT(std::vector(sum.values<float>().begin(), sum.values<float>().end()),
              ElementsAre(3, 4, 3, 4, 3, 4));
  EXPECT_EQ(model.metadata.at("names"), "{0: 'sum'}");
  EXPECT_EQ(model.options.precision, Precision::kTf32);
  EXPECT_EQ(model.options.tuning, Tuning::kFull);
  EXPECT_EQ(model.options.batch, 2);
  EXPECT_EQ(model.options.shape_ranges.at("x"), (ShapeRange{{1, 1, 2}, {4, 9, 2}}));
  EXPECT_THAT(model.options.layer_precisions, ElementsAre(LayerPrecision{"a=*", Precision::kFp32}));
  EXPECT_EQ(model.prebuilt->target, kSampleTarget);
  EXPECT_EQ(model.prebuilt->entries, (CacheEntries{{"key", "code"}}));
}

// The first release wrote this file. Never regenerate it, since users have such files.
TEST(EngineFile, OpensVersion1) { expect_sample(open_model(VERSION_1_FILE, {})); }

TEST(EngineFile, IsKnownByItsContentAndSkipsTheSectionsOfLaterReleases) {
  const ScratchFolder folder;
  std::string bytes = sample_engine_file();
  append_section(bytes, "calibration", "to come");
  const std::string path = folder.write("any.name", bytes);
  expect_sample(open_model(path, {}));
  EXPECT_EQ(find_build_target(path), kSampleTarget);
  EXPECT_EQ(find_build_target(folder.write("plain.onnx", open_sum_model())), std::nullopt);
}

TEST(EngineFile, StartsWithTheLibrariesThatItWasBuiltWith) {
  const auto libraries_of = [](const std::string& path, const EngineOptions& given) {
    return to_string(chosen_libraries(open_model(path, given).options));
  };
  const ScratchFolder folder;
  const std::string path = folder.write("a.fje", sample_engine_file());
  EXPECT_EQ(libraries_of(path, {}), "cublaslt,cudnn");
  EXPECT_EQ(libraries_of(path, {.libraries = parse_libraries("none")}), "none");
  EXPECT_EQ(libraries_of(VERSION_1_FILE, {}), "none");
}

TEST(EngineFile, GivenOptionsBeatItsOwn) {
  const ScratchFolder folder;
  const Model model = open_model(folder.write("a.fje", sample_engine_file()),
                                 {.precision = Precision::kFp16,
                                  .shapes = {{"x", {1, 20, 2}}},
                                  .layer_precisions = {{"b", Precision::kTf32}}});
  EXPECT_EQ(model.graph.shape(model.graph.inputs[0].value), (Shape{1, 20, 2}));
  EXPECT_EQ(model.options.precision, Precision::kFp16);
  EXPECT_EQ(model.options.tuning, Tuning::kFull);
  EXPECT_EQ(model.options.batch, std::nullopt);
  ASSERT_EQ(model.options.layer_precisions.size(), 2);
  EXPECT_EQ(model.options.layer_precisions.back().pattern, "b");
}

/// Either the file is rejected, or its model is intact and its kernels are reported as lost.
bool is_refused(const std::string& bytes) {
  try {
    const EngineFile file = parse_engine_file(bytes);
    EXPECT_EQ(file.onnx, open_sum_model());
    EXPECT_EQ(file.options.precision, Precision::kTf32);
    EXPECT_TRUE(file.lost_kernels && file.entries.empty() && file.target.gpu.empty());
    return false;
  } catch (const ModelError& error) {
    EXPECT_THAT(error.what(), HasSubstr("engine file"));
    return true;
  }
}

TEST(EngineFile, NoCutAndNoChangedByteGoesUnnoticed) {
  const std::string whole = sample_engine_file();
  const std::size_t options_start = whole.find("options");
  const std::size_t model_end = whole.find(open_sum_model()) + open_sum_model().size();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    SCOPED_TRACE(at);
    EXPECT_EQ(is_refused(whole.substr(0, at)), at < model_end);
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ 0x20);
    const bool refused = is_refused(changed);
    EXPECT_TRUE(at < options_start || refused == (at < model_end));
  }
}

TEST(EngineFile, SaysWhatIsWrongWithIt) {
  const ScratchFolder folder;
  const auto opening = [&](const std::string& bytes) {
    return [path = folder.write("a.fje", bytes)] { open_model(path, {}); };
  };
  std::string bytes = sample_engine_file();
  EXPECT_THAT(opening(bytes.substr(0, 400)),
              fails_with<ModelError>("a.fje: the engine file is cut"));
  bytes[8] = 2;
  EXPECT_THAT(opening(bytes), fails_with<ModelError>("needs a later framejet"));
  bytes[0] = 0;
  EXPECT_THAT(opening(bytes), fails_with<ModelError>("does not start as an engine file"));
}

TEST(EngineFile, NamesThePluginsThatItDoesNotLoad) {
  onnx::File file = sum_model();
  file.nodes[0] = {"custom", "acme.Pool", {"x"}, {"y"}};
  const ModelFile opened(
      "a.fje", serialize(EngineFile{onnx::serialize(file), {.plugins = {"libpool.so"}}}), {});
  EXPECT_TRUE(opened.options().plugins.empty());
  EXPECT_THAT([&] { opened.fix_shapes({}); }, fails_with<ModelError>("--plugin libpool.so"));
}

TEST(EngineFile, TakesExternalWeightsIn) {
  const ScratchFolder folder;
  const std::string weights = folder.write("w.bin", bytes_of({0, 5, 6, 0}));
  const ModelFile source(folder.write("a.onnx", sum_model_with_external("w.bin")), {});
  const std::string onnx = source.to_onnx(source.fix_shapes({}));
  // An engine file never reads sidecar files, even if its model has external weights.
  const std::string asking =
      folder.write("b.fje", serialize(EngineFile{sum_model_with_external("w.bin")}));
  EXPECT_THAT([&] { load_model(asking); }, fails_with<ModelError>("in another file"));

  std::filesystem::remove(weights);
  EXPECT_THAT(loaded_weights(folder.write("a.fje", serialize(EngineFile{onnx}))),
              ElementsAre(5, 6));
}

}  // namespace
}  // namespace framejet::test
