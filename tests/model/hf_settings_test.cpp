#include <filesystem>

#include "framejet/error.hpp"
#include "model/engine_file.hpp"
#include "model/model_file.hpp"
#include "model/small_models.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

/// A model with dynamic extents, named as in Optimum's exports.
std::string open_picture_model(const ModelMetadata& metadata = {}) {
  constexpr std::int64_t kOpen = onnx::kOpenExtent;
  onnx::File file{13,
                  {{"pixel_values", DataType::kFloat32, Shape(4, kOpen), {"n", "c", "h", "w"}},
                   {"pixel_mask", DataType::kInt64, Shape(3, kOpen), {"n", "rows", "columns"}}},
                  {{"y"}},
                  {{"relu", "Relu", {"pixel_values"}, {"y"}}}};
  file.metadata = metadata;
  return onnx::serialize(file);
}

/// All of a model's settings, as an engine file would store them.
ModelMetadata stored_settings(const Model& model) {
  return store_hf_settings(model.hf_settings, {});
}

class HfSettingsTest : public testing::Test {
 protected:
  Model load_with(std::string_view processor, const ShapeRequest& request = {}) const {
    folder.write("preprocessor_config.json", processor);
    return load_model(folder.write("model.onnx", open_picture_model()), request);
  }

  static Shape input_shape(const Model& model, int input) {
    return model.graph.shape(model.graph.inputs[input].value);
  }

  ScratchFolder folder;
};

TEST_F(HfSettingsTest, EveryFormOfSizeFixesThePictureAndItsMask) {
  const std::pair<const char*, Size> cases[] = {
      {R"({"size": {"height": 32, "width": 48}, "pad_size": null})", {48, 32}},
      {R"({"size": {"shortest_edge": 80, "longest_edge": 133}, "do_pad": true})", {80, 80}},
      {R"({"size": 80, "max_size": 133})", {80, 80}},
      {R"({"size": [32, 48.0]})", {48, 32}},
      {R"({"size": {"max_height": 32, "max_width": 48, "height": null}})", {48, 32}},
      {R"({"size": {"longest_edge": 40}, "pad_size": {"height": 48, "width": 64}})", {64, 48}},
      {R"({"size": 40, "do_pad": false, "pad_size": 64})", {40, 40}},
      {R"({"size": {"shortest_edge": 40}, "crop_size": {"height": 24, "width": 32}})", {32, 24}},
      {R"({"size": 40, "crop_size": 32, "do_center_crop": false})", {40, 40}},
      {"\ufeff{\r\n\"size\": 16}\r\n", {16, 16}},
  };
  for (const auto& row : cases) {
    const Model model = load_with(row.first);
    EXPECT_EQ(input_shape(model, 0), (Shape{1, 3, row.second.height, row.second.width}))
        << row.first;
    EXPECT_EQ(input_shape(model, 1), (Shape{1, row.second.height, row.second.width})) << row.first;
  }
  EXPECT_EQ(input_shape(load_with(R"({"size": 80})", {.image_size = Size{64, 32}}), 1),
            (Shape{1, 32, 64}));
}

TEST_F(HfSettingsTest, SwitchesDecideWhichNumbersCount) {
  const auto metadata = [&](const char* settings) {
    return stored_settings(load_with(fmt::format(
        R"({{"size": 8, "rescale_factor": 0.5, "image_mean": [1, 2, 6], "image_std": 4, {}}})",
        settings)));
  };
  const ModelMetadata plain{{"preprocess.mean", "0 0 0"}, {"preprocess.std", "1 1 1"}};
  EXPECT_EQ(metadata(R"("do_pad": true)"),
            (ModelMetadata{{"imgsz", "[8, 8]"},
                           {"preprocess.file", "preprocessor_config.json"},
                           {"preprocess.scale", "0.5"},
                           {"preprocess.mean", "1 2 6"},
                           {"preprocess.std", "4 4 4"}}));
  EXPECT_THAT(metadata(R"("do_normalize": false)"), IsSupersetOf(plain));
  EXPECT_THAT(metadata(R"("image_processor_type": "RTDetrImageProcessorFast")"),
              IsSupersetOf(plain));
  EXPECT_EQ(metadata(R"("do_rescale": false)").at("preprocess.scale"), "1");
  EXPECT_THAT(metadata(R"("pad_size": 16)"),
              IsSupersetOf(ModelMetadata{{"preprocess.fit", "top-left"}, {"preprocess.pad", "6"}}));
}

TEST_F(HfSettingsTest, AWrongSettingIsNamed) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"size": 8)", "it is not JSON"},
      {"[]", "it is not a JSON object"},
      {R"({"size": 1e999})", "a number is out of range"},
      {R"({"size": {"width": 8}})", "size must be"},
      {R"({"size": 8.5})", "size must be"},
      {R"({"size": -8})", "size must be"},
      {R"({"size": 99999999999})", "size must be"},
      {R"({"do_normalize": "false"})", "do_normalize must be true or false"},
      {R"({"image_mean": [1, 2]})", "image_mean must be one number or three"},
      {R"({"image_std": [1, 0, 1]})", "rescale_factor and image_std must be above 0"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT([&] { load_with(row.first); },
                fails_with<ModelError>(std::string("preprocessor_config.json: ") + row.second));
  }
}

TEST_F(HfSettingsTest, AreFoundAboveAFolderCalledOnnxButYieldToTheModel) {
  folder.write("config.json", R"({"id2label": {"1": "人", "0": "it's"}})");
  folder.write("preprocessor_config.json", R"({"size": 16})");
  std::filesystem::create_directories(folder / "onnx");
  std::filesystem::create_directories(folder / "other");
  EXPECT_THAT(
      stored_settings(load_model(folder.write("onnx/a.onnx", open_picture_model()))),
      IsSupersetOf(ModelMetadata{{"id2label", R"({0: 'it\'s', 1: '人'})"}, {"imgsz", "[16, 16]"}}));
  EXPECT_THAT(stored_settings(load_model(folder.write("other/a.onnx", sum_model_with({1, 2})))),
              IsEmpty());
  const Model own = load_model(folder.write("a.onnx", open_picture_model({{"imgsz", "8"}})));
  EXPECT_EQ(input_shape(own, 0), (Shape{1, 3, 8, 8}));
}

// These are the strings that the first release wrote into engine files, with a double's digits.
TEST_F(HfSettingsTest, AreReadFromAVersion1FilesMetadata) {
  const ModelMetadata stored{{"id2label", "{0: 'cat', 2: 'it\\'s'}"},
                             {"imgsz", "[16, 24]"},
                             {"preprocess.color", "bgr"},
                             {"preprocess.file", "config.json"},
                             {"preprocess.fit", "center-crop"},
                             {"preprocess.mean", "0.485 0.456 0.406"},
                             {"preprocess.pad", "114.495"},
                             {"preprocess.scale", "0.00392156862745098"},
                             {"preprocess.std", "1 2 3"},
                             {"preprocess.zoom", "1.1428571428571428 1"}};
  const std::string onnx = open_picture_model(stored);
  folder.write("preprocessor_config.json", "an engine file must not read this");
  const Model model = load_model(folder.write("a.fje", serialize(EngineFile{onnx})));
  EXPECT_EQ(input_shape(model, 0), (Shape{1, 3, 16, 24}));

  for (const HfSettings& settings :
       {model.hf_settings, read_hf_settings(nullptr, stored_settings(model))}) {
    EXPECT_THAT(settings.class_names, ElementsAre("cat", "", "it's"));
    EXPECT_EQ(settings.preprocess.color, ColorOrder::kBgr);
    EXPECT_EQ(settings.preprocess.fit, Fit::kCenterCrop);
    EXPECT_EQ(settings.preprocess.pad, 114.495F);
    EXPECT_EQ(settings.preprocess.scale, static_cast<float>(1.0 / 255));
    EXPECT_EQ(settings.preprocess.mean, (std::array{0.485F, 0.456F, 0.406F}));
    EXPECT_EQ(settings.preprocess.std, (std::array{1.F, 2.F, 3.F}));
    EXPECT_EQ(settings.zoom, (std::array{static_cast<float>(8.0 / 7), 1.F}));
    EXPECT_EQ(settings.preprocess_file, "config.json");
    EXPECT_EQ(settings.error, "");
  }
}

TEST_F(HfSettingsTest, TravelInsideTheOnnxOfAnEngineFile) {
  folder.write("config.json", R"({"id2label": {"0": "cat"}})");
  const Model original = load_with(R"({"size": 20, "crop_size": 16})");
  EXPECT_THAT(original.metadata, IsEmpty());
  const ModelFile packed("packed", ModelFile(original.path, {}).to_onnx(original), {});
  const HfSettings settings = packed.fix_shapes({}).hf_settings;
  EXPECT_THAT(settings.class_names, ElementsAre("cat"));
  EXPECT_EQ(settings.preprocess.color, ColorOrder::kRgb);
  EXPECT_EQ(settings.zoom, (std::array{1.25F, 1.25F}));
  EXPECT_EQ(store_hf_settings(settings, {}), stored_settings(original));
}

TEST_F(HfSettingsTest, AStoredValueBeatsTheFilesAndAMalformedOneStillLoads) {
  folder.write("preprocessor_config.json", R"({"size": 8, "image_mean": 1, "image_std": 2})");
  const auto load = [&](const char* mean) {
    return load_model(folder.write("a.onnx", open_picture_model({{"preprocess.mean", mean}})));
  };
  const PreprocessOptions preprocess = load("4 5 6").hf_settings.preprocess;
  EXPECT_EQ(preprocess.mean, (std::array{4.F, 5.F, 6.F}));
  EXPECT_EQ(preprocess.std, (std::array{2.F, 2.F, 2.F}));
  EXPECT_EQ(load("4 5").hf_settings.error, "'preprocess.mean' in its metadata must be 3 numbers");
}

TEST_F(HfSettingsTest, AnotherProgramsConfigDoesNoHarm) {
  for (const char* config : {"// A comment.\n{}", "[1]", R"({"port": 80})", "\xe9"}) {
    folder.write("config.json", config);
    EXPECT_THAT(stored_settings(load_model(folder.write("a.onnx", sum_model_with({1, 2})))),
                IsEmpty());
  }
}

}  // namespace
}  // namespace framejet::test
