#include "framejet/error.hpp"
#include "model/builder/safetensors.hpp"
#include "model/small_models.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

std::string safetensors_file(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string one_tensor(std::string_view type, std::string_view shape, int end,
                       const std::string& data) {
  return safetensors_file(
      fmt::format(
          R"({{"__metadata__": {{}}, "w": {{"dtype": "{}", "shape": {}, "data_offsets": [0, {}]}}}})",
          type, shape, end),
      data);
}

TEST(Safetensors, ReadsEachKindOfFloat) {
  const Tensor expected = Tensor::of<float>({1}, {1.0078125F});
  for (const std::string& file :
       {one_tensor("F32", "[1]", 4, bytes_of({1.0078125F})),
        one_tensor("F16", "[1]", 2, "\x08\x3c"), one_tensor("BF16", "[1]", 2, "\x81\x3f")}) {
    EXPECT_THAT(Safetensors(file).read("w"), is_close_to(expected, 0));
  }
}

TEST(Safetensors, RefusesDamage) {
  const std::pair<std::string, const char*> rows[] = {
      {"", "empty"},
      {"abc", "cut short"},
      {std::string(16, '\xff'), "not a safetensors file"},
      {safetensors_file("{\"w\": 3}", ""), "header is damaged"},
      {safetensors_file("{}", ""), "no weights named 'w'"},
      {one_tensor("F32", "[1]", 4, "abc"), "cut short"},
      {one_tensor("F32", "[2]", 4, "abcd"), "takes 8 bytes"},
      {one_tensor("F32", "[99999999999]", 4, "abcd"), "past the limit"},
      {one_tensor("F8_E4M3", "[4]", 4, "abcd"), "F8_E4M3"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { Safetensors(row.first).read("w"); }, fails_with<ModelError>(row.second));
  }
}

/// A DETR with one layer of each kind, 4 features, 3 queries and 2 classes.
std::string tiny_detr_weights() {
  std::string header;
  std::string data;
  const auto add = [&](const std::string& name, const Shape& shape, float low = -1) {
    std::string extents = to_string(shape);
    std::ranges::replace(extents, 'x', ',');
    const std::size_t begin = data.size();
    const Tensor values = random_tensor(shape, begin, low, 1);
    data.append(reinterpret_cast<const char*>(values.bytes().data()), values.bytes().size());
    header += fmt::format(R"(,"{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})", name,
                          extents, begin, data.size());
  };
  const auto layer = [&](const std::string& name, const Shape& shape) {
    add(name + ".weight", shape);
    add(name + ".bias", {shape[0]});
  };
  const auto conv = [&](const std::string& name, const std::string& norm, const Shape& shape) {
    const std::string net = "model.backbone.conv_encoder.model.";
    add(net + name + ".weight", shape);
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
      add(net + norm + part, {4}, 0.5F);
    }
  };
  conv("conv1", "bn1", {4, 3, 7, 7});
  for (const std::string block : {"layer1.0.", "layer2.0.", "layer3.0.", "layer4.0."}) {
    conv(block + "conv1", block + "bn1", {4, 4, 1, 1});
    conv(block + "conv2", block + "bn2", {4, 4, 3, 3});
    conv(block + "conv3", block + "bn3", {4, 4, 1, 1});
    conv(block + "downsample.0", block + "downsample.1", {4, 4, 1, 1});
  }
  layer("model.input_projection", {4, 4, 1, 1});
  add("model.query_position_embeddings.weight", {3, 4});
  for (const std::string side : {"model.encoder.layers.0.", "model.decoder.layers.0."}) {
    for (const char* attention : {"self_attn", "encoder_attn"}) {
      for (const char* part : {".q_proj", ".k_proj", ".v_proj", ".out_proj"}) {
        layer(side + attention + part, {4, 4});
      }
      layer(side + attention + "_layer_norm", {4});
    }
    layer(side + "fc1", {8, 4});
    layer(side + "fc2", {4, 8});
    layer(side + "final_layer_norm", {4});
  }
  layer("model.decoder.layernorm", {4});
  layer("class_labels_classifier", {3, 4});
  for (const char* index : {"0", "1", "2"}) {
    layer(std::string("bbox_predictor.layers.") + index, {4, 4});
  }
  return safetensors_file("{" + header.substr(1) + "}", data);
}

class DetrTest : public testing::Test {
 protected:
  /// `changes` come last in the JSON, so they override the defaults.
  Model load(std::string_view changes, const ShapeRequest& request = {}) const {
    folder.write("config.json",
                 fmt::format(R"({{"model_type": "detr", "encoder_layers": 1, "decoder_layers": 1,
                                 "encoder_attention_heads": 2, "decoder_attention_heads": 2,
                                 "id2label": {{"1": "it's", "0": "cat"}} {} }})",
                             changes));
    return load_model(path, request);
  }

  ScratchFolder folder;
  std::string path = folder.write("model.safetensors", tiny_detr_weights());
};

TEST_F(DetrTest, HasItsPortsAndMetadata) {
  const Model model = load("");
  const auto describe = [&](const Port& port) {
    return port.name + " " + to_string(model.graph.shape(port.value));
  };
  EXPECT_EQ(describe(model.graph.inputs.at(0)), "pixel_values 1x3x800x800");
  EXPECT_EQ(describe(model.graph.outputs.at(0)), "logits 1x3x3");
  EXPECT_EQ(describe(model.graph.outputs.at(1)), "pred_boxes 1x3x4");
  EXPECT_EQ(model.metadata.at("format"), "detr");
  EXPECT_EQ(model.metadata.at("names"), R"({0: 'cat', 1: 'it\'s'})");
}

TEST_F(DetrTest, GivesAPictureInABatchWhatItGivesAlone) {
  const Tensor two = random_tensor({2, 3, 64, 96}, 1);
  const Tensor both =
      reference::run(load("", {.shapes = {{"pixel_values", two.shape()}}}).graph, {&two, 1})[0];
  const auto second = [](const Tensor& batch) {
    return reference::evaluate(op::Slice{0, 1, 1}, {&batch, 1});
  };
  const Tensor alone = reference::run(load("", {.image_size = Size{96, 64}}).graph, second(two))[0];
  EXPECT_THAT(alone, is_close_to(second(both)[0], 1e-4));
}

TEST_F(DetrTest, SaysWhatItCannotBuild) {
  EXPECT_THAT([&] { load_model(path); }, fails_with<ModelError>("'config.json' should lie beside"));
  const std::pair<const char*, const char*> rows[] = {
      {",", "config.json is not a JSON object"},
      {R"(, "model_type": "vit")", "model_type is vit"},
      {R"(, "dilation": true)", "dilation is true"},
      {R"(, "encoder_layers": 2)", "no weights named 'model.encoder.layers.1."},
      {R"(, "encoder_attention_heads": 3)", "3 heads"},
      {R"(, "decoder_layers": -1)", "decoder_layers is -1"},
      {R"(, "id2label": {"a": 1})", "id2label"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { load(row.first); }, fails_with<ModelError>(row.second));
  }
}

}  // namespace
}  // namespace framejet::test
