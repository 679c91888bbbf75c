#include <filesystem>

#include "framejet/error.hpp"
#include "model/small_models.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

using testing::IsEmpty;
using testing::IsSupersetOf;
using Metadata = std::map<std::string, std::string>;

/// A model with dynamic extents, named as in Optimum's exports.
std::string open_picture_model(const Metadata& metadata = {}) {
  constexpr std::int64_t kOpen = onnx::kOpenExtent;
  onnx::File file{13,
                  {{"pixel_values", DataType::kFloat32, Shape(4, kOpen), {"n", "c", "h", "w"}},
                   {"pixel_mask", DataType::kInt64, Shape(3, kOpen), {"n", "rows", "columns"}}},
                  {{"y"}},
                  {{"relu", "Relu", {"pixel_values"}, {"y"}}}};
  file.metadata = metadata;
  return onnx::serialize(file);
}

class Companions : public testing::Test {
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

TEST_F(Companions, EveryFormOfSizeFixesThePictureAndItsMask) {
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

TEST_F(Companions, SwitchesDecideWhichNumbersCount) {
  const auto metadata = [&](const char* settings) {
    return load_with(fmt::format(R"({{"size": 8, "rescale_factor": 0.5, "image_mean": [1, 2, 6],
                                      "image_std": 4, {}}})",
                                 settings))
        .metadata;
  };
  const Metadata plain{{"preprocess.mean", "0 0 0"}, {"preprocess.std", "1 1 1"}};
  EXPECT_EQ(metadata(R"("do_pad": true)"),
            (Metadata{{"imgsz", "[8, 8]"},
                      {"preprocess.file", "preprocessor_config.json"},
                      {"preprocess.scale", "0.5"},
                      {"preprocess.mean", "1 2 6"},
                      {"preprocess.std", "4 4 4"}}));
  EXPECT_THAT(metadata(R"("do_normalize": false)"), IsSupersetOf(plain));
  EXPECT_THAT(metadata(R"("image_processor_type": "RTDetrImageProcessorFast")"),
              IsSupersetOf(plain));
  EXPECT_EQ(metadata(R"("do_rescale": false)").at("preprocess.scale"), "1");
  EXPECT_THAT(metadata(R"("pad_size": 16)"),
              IsSupersetOf(Metadata{{"preprocess.fit", "top-left"}, {"preprocess.pad", "6"}}));
}

TEST_F(Companions, AWrongSettingIsNamed) {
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

TEST_F(Companions, AreFoundAboveAFolderCalledOnnxButYieldToTheModel) {
  folder.write("config.json", R"({"id2label": {"1": "人", "0": "it's"}})");
  folder.write("preprocessor_config.json", R"({"size": 16})");
  std::filesystem::create_directories(folder / "onnx");
  std::filesystem::create_directories(folder / "other");
  EXPECT_THAT(
      load_model(folder.write("onnx/a.onnx", open_picture_model())).metadata,
      IsSupersetOf(Metadata{{"id2label", R"({0: 'it\'s', 1: '人'})"}, {"imgsz", "[16, 16]"}}));
  EXPECT_THAT(load_model(folder.write("other/a.onnx", sum_model_with({1, 2}))).metadata, IsEmpty());
  const Model own = load_model(folder.write("a.onnx", open_picture_model({{"imgsz", "8"}})));
  EXPECT_EQ(input_shape(own, 0), (Shape{1, 3, 8, 8}));
}

TEST_F(Companions, AnotherProgramsConfigDoesNoHarm) {
  for (const char* config : {"// A comment.\n{}", "[1]", R"({"port": 80})", "\xe9"}) {
    folder.write("config.json", config);
    EXPECT_THAT(load_model(folder.write("a.onnx", sum_model_with({1, 2}))).metadata, IsEmpty());
  }
}

}  // namespace
}  // namespace framejet::test
