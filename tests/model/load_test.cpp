#include <filesystem>

#include "framejet/error.hpp"
#include "model/small_models.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

void expect_refused(const std::string& path, const std::string& cause) {
  EXPECT_THAT([&] { load_model(path); },
              testing::ThrowsMessage<ModelError>(
                  testing::AllOf(testing::StartsWith(path + ": "), testing::HasSubstr(cause),
                                 testing::Not(testing::HasSubstr("\n")))));
}

TEST(LoadModel, NamesABadFileAndItsFault) {
  const ScratchFolder folder;
  expect_refused(folder / "absent {0}.onnx", "No such file");
  expect_refused(folder.path(), "Is a directory");
  expect_refused(folder.write("empty.onnx", ""), "empty");
  expect_refused(folder.write("text.onnx", "hello, world\n"), "not an ONNX model");
  expect_refused(folder.write("best.pt", "anything"), "torch.onnx.export");
  expect_refused(folder.write("renamed.onnx", "PK\x03\x04 archive"), "PyTorch");
  expect_refused(folder.write("best.engine", "anything"), "TensorRT");
  expect_refused(folder.write("pointer.onnx", "version https://git-lfs.example/spec/v1\n"),
                 "git lfs pull");
  expect_refused(folder.write("page.safetensors", "<!DOCTYPE html>"), "web page");
  fs::resize_file(folder.write("huge.onnx", ""), std::uintmax_t{3} << 30);
  expect_refused(folder / "huge.onnx", "longer than the limit");

  onnx::File vast = sum_model();
  vast.inputs[0].shape = {1 << 20, 1 << 20};
  expect_refused(folder.write("vast.onnx", onnx::serialize(vast)), "past the limit");
}

TEST(LoadModel, RefusesAFileThatIsCutAnywhere) {
  const ScratchFolder folder;
  const std::string whole = sum_model_with({1, 2});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    expect_refused(folder.write("cut.onnx", whole.substr(0, size)), "cut short");
  }
}

TEST(LoadModel, TakesANewerVersionOfTheFormat) {
  const ScratchFolder folder;
  const std::string version_99_and_unknown_field = "\x08\x63\xfa\x07\x01z";
  EXPECT_THAT(loaded_weights(
                  folder.write("new.onnx", sum_model_with({1, 2}) + version_99_and_unknown_field)),
              ElementsAre(1, 2));
}

TEST(LoadModel, FindsExternalWeightsBesideTheModelAndNowhereElse) {
  const ScratchFolder folder;
  fs::create_directories(folder / "model/parts");
  const std::string weights = bytes_of({0, 3, 4});
  const auto model = [&](const std::string& location) {
    return folder.write("model/net.onnx", sum_model_with_external(location));
  };
  folder.write("model/parts/w.bin", weights);
  EXPECT_THAT(loaded_weights(model("parts/w.bin")), ElementsAre(3, 4));
  EXPECT_THAT(loaded_weights(fs::relative(model("./parts/w.bin"))), ElementsAre(3, 4));

  folder.write("model/short.bin", weights.substr(0, 11));
  expect_refused(model("short.bin"), "'short.bin' is cut short: it has 11 bytes");
  expect_refused(model("absent.bin"), "'absent.bin' should lie beside the model");
  expect_refused(model("parts"), "not a file");

  const std::string outside = folder.write("model-secret.bin", weights);
  fs::create_symlink(outside, folder / "model/link.bin");
  fs::create_directory_symlink(folder.path(), folder / "model/up");
  for (const char* location : {outside.c_str(), "../model-secret.bin",
                               "parts/../../model-secret.bin", "link.bin", "up/model-secret.bin"}) {
    expect_refused(model(location), "leaves the model's folder");
  }
}

/// The input shapes of a model whose inputs `a` and `b` share their first extent.
std::vector<Shape> shapes_for(const Shape& a, const ShapeRequest& request,
                              const std::string& size = "") {
  const onnx::File file{
      13,
      {{"a", DataType::kFloat32, a, {"batch"}}, {"b", DataType::kInt64, Shape{-1, 2}, {"batch"}}},
      {{"a"}},
      {},
      {},
      {{"imgsz", size}}};
  const ScratchFolder folder;
  const Graph graph = load_model(folder.write("open.onnx", onnx::serialize(file)), request).graph;
  return {graph.shape(graph.inputs[0].value), graph.shape(graph.inputs[1].value)};
}

TEST(LoadModel, FixesOpenExtents) {
  const Shape open{-1, 3, -1, -1};
  const ShapeRequest wide{.image_size = Size{64, 32}};
  EXPECT_THAT(shapes_for(open, wide, "8"), ElementsAre(Shape{1, 3, 32, 64}, Shape{1, 2}));
  EXPECT_EQ(shapes_for({-1, -1, -1, 3}, wide)[0], (Shape{1, 32, 64, 3}));
  EXPECT_EQ(shapes_for({-1, 3, 48, -1}, wide)[0], (Shape{1, 3, 48, 64}));
  EXPECT_EQ(shapes_for(open, {}, "[16, 24]")[0], (Shape{1, 3, 16, 24}));
  EXPECT_THAT(shapes_for(open, {.shapes = {{"a", {4, 3, 5, 6}}}}),
              ElementsAre(Shape{4, 3, 5, 6}, Shape{4, 2}));
  EXPECT_EQ(shapes_for({1, 3, -1, 9}, {.fed_shapes = {{"a", {4, 3, 5, 6}}}})[0],
            (Shape{1, 3, 5, 9}));

  EXPECT_THAT([&] { shapes_for(open, {}, "large"); }, fails_with<ConfigError>("--shape a=1x3x?x?"));
  EXPECT_THAT(
      [&] {
        shapes_for(open, {.shapes = {{"a", {1, 4, 5, 6}}}});
      },
      fails_with<ConfigError>("is ?x3x?x?, so it cannot be 1x4x5x6"));
  EXPECT_THAT(
      [&] {
        shapes_for(open, {.shapes = {{"c", {1}}}});
      },
      fails_with<ConfigError>("the inputs are 'a', 'b'"));
}

TEST(LoadModel, ReadsARealModelWithItsMetadata) {
  REQUIRE_ASSET("models/yolov8n.onnx");
  const Model model = load_model(asset("models/yolov8n.onnx"));
  EXPECT_EQ(model.graph.shape(model.graph.outputs.at(0).value), (Shape{1, 84, 8400}));
  EXPECT_THAT(model.metadata.at("names"), testing::HasSubstr("person"));
}

}  // namespace
}  // namespace framejet::test
