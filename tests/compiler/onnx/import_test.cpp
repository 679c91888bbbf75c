// What ONNX's own test cases omit: old and new opsets, and models that must be rejected.

#include "compiler/onnx/import.hpp"

#include <limits>
#include <random>

#include "compiler/ir/reference.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using onnx::Integers;
using std::int64_t;
using namespace std::string_literals;

constexpr int64_t kLast = std::numeric_limits<int64_t>::max();
constexpr int64_t kFirst = std::numeric_limits<int64_t>::min();

Tensor list_of(const Integers& values) { return Tensor::of({std::ssize(values)}, values); }
Tensor reals(const Shape& shape, const std::vector<float>& values) {
  return Tensor::of(shape, values);
}

/// A model of one node, whose first input is fed and whose others are constant.
struct OneNode {
  const char* type;
  int64_t opset;
  std::vector<Tensor> inputs;
  onnx::Attributes attributes;

  onnx::File file() const {
    onnx::File result{
        opset, {{"x", inputs[0].element()}}, {{"y"}}, {{"only", type, {"x"}, {"y"}, attributes}}};
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      result.initializers[result.nodes[0].inputs.emplace_back(std::to_string(i))] = inputs[i];
    }
    return result;
  }

  Tensor run() const {
    return reference::run(onnx::import_graph(file(), {&inputs[0].shape(), 1}),
                          {inputs.data(), 1})[0];
  }
};

TEST(OnnxImport, FollowsTheRulesOfEachOpset) {
  const Tensor four = list_of({1LL << 40, 1, 2, 3});
  const Tensor row = reals({1, 1, 3}, {1, 2, 3});
  const Tensor none = reals({0}, {});
  const std::pair<OneNode, Tensor> rows[] = {
      {{"Slice", 13, {four, list_of({1}), list_of({kLast})}}, list_of({1, 2, 3})},
      {{"Slice", 13, {four, list_of({kLast}), list_of({kFirst}), list_of({0}), list_of({-1})}},
       list_of({3, 2, 1, 1LL << 40})},
      {{"Slice", 13, {four, list_of({-1}), list_of({kFirst}), list_of({0}), list_of({kFirst})}},
       list_of({3})},
      {{"Slice", 13, {four, list_of({kFirst}), list_of({kLast}), list_of({0}), list_of({kLast})}},
       list_of({1LL << 40})},
      {{"Slice", 9, {four}, {{"starts", Integers{-2}}, {"ends", Integers{kLast}}}},
       list_of({2, 3})},
      {{"Gather", 13, {four, list_of({3, -4, 3})}}, list_of({3, 1LL << 40, 3})},
      {{"Softmax", 11, {reals({1, 2, 2}, {0, 0, 0, 0})}},
       reals({1, 2, 2}, {0.25, 0.25, 0.25, 0.25})},
      {{"Softmax", 13, {reals({1, 2, 2}, {0, 0, 0, 0})}}, reals({1, 2, 2}, {0.5, 0.5, 0.5, 0.5})},
      {{"Clip", 8, {row}, {{"max", 2.5F}}}, reals({1, 1, 3}, {1, 2, 2.5})},
      {{"Pad", 8, {row}, {{"pads", Integers{0, 0, -1, 0, 0, 1}}, {"value", 9.0F}}},
       reals({1, 1, 3}, {2, 3, 9})},
      {{"Pad", 19, {row, list_of({4, 1}), none, list_of({-1})}, {{"mode", "wrap"s}}},
       reals({1, 1, 8}, {3, 1, 2, 3, 1, 2, 3, 1})},
      {{"Pad", 18, {row, list_of({-4, 2}), reals({}, {9}), list_of({2})}}, reals({1, 1, 1}, {9})},
      {{"Pad", 19, {row, list_of({-1, 1}), none, list_of({2})}, {{"mode", "wrap"s}}},
       reals({1, 1, 3}, {2, 3, 2})},
      {{"Upsample", 8, {row}, {{"mode", "linear"s}, {"scales", std::vector{1.0F, 1.0F, 2.0F}}}},
       reals({1, 1, 6}, {1, 1.5, 2, 2.5, 3, 3})},
      {{"Resize", 10, {row, reals({3}, {1, 1, 1.5})}}, reals({1, 1, 4}, {1, 1, 2, 3})},
      {{"Resize",
        18,
        {reals({4}, {0, 7, 14, 21}), none, none, list_of({2})},
        {{"mode", "linear"s}, {"antialias", int64_t{1}}}},
       reals({2}, {4.375, 16.625})},
      {{"Conv", 11, {row, reals({1, 1, 2}, {1, 10})}, {{"auto_pad", "SAME_LOWER"s}}},
       reals({1, 1, 3}, {10, 21, 32})},
      {{"ConvTranspose",
        11,
        {reals({1, 2, 1}, {1, 2}), reals({2, 1, 2}, {1, 2, 3, 4})},
        {{"group", int64_t{2}}, {"strides", Integers{2}}}},
       reals({1, 2, 2}, {1, 2, 6, 8})},
      {{"GroupNormalization",
        18,
        {reals({1, 2, 1}, {1, 3}), reals({1}, {2}), reals({1}, {5})},
        {{"num_groups", int64_t{1}}}},
       reals({1, 2, 1}, {3, 7})},
      {{"GroupNormalization",
        21,
        {reals({1, 2, 1}, {1, 3}), reals({2}, {2, 3}), reals({2}, {0, 1})},
        {{"num_groups", int64_t{1}}}},
       reals({1, 2, 1}, {-2, 4})},
      {{"ReduceMean", 18, {row, list_of({-1})}, {{"keepdims", int64_t{0}}}}, reals({1, 1}, {2})},
      {{"MatMul", 13, {row, reals({3}, {1, 10, 100})}}, reals({1, 1}, {321})},
      {{"MatMul", 13, {list_of({1LL << 40, 1}), list_of({2, 3})}},
       list_of({(1LL << 41) + 3}).reshaped({})},
      {{"Conv", 11, {reals({1, 1, 3, 1, 1}, {1, 2, 3}), reals({2, 1, 2, 1, 1}, {1, 10, 0, -1})}},
       reals({1, 2, 2, 1, 1}, {21, 32, -2, -3})},
      {{"Einsum",
        12,
        {reals({2, 2}, {1, 2, 3, 4}), reals({2, 1}, {1, 10}), reals({2}, {1, -1})},
        {{"equation", "ii,ij,k"s}}},
       reals({1, 2}, {41, -41})},
      {{"ScatterND",
        13,
        {reals({2, 3}, {1, 2, 3, 4, 5, 6}), list_of({0, 2, 0, 0, 1, 2, 1, 0}).reshaped({4, 2}),
         reals({4}, {7, 8, 9, 0})}},
       reals({2, 3}, {8, 2, 7, 0, 5, 9})},
      {{"ScatterND",
        13,
        {reals({2, 3}, {1, 2, 3, 4, 5, 6}), list_of({0, 2, -1, 0}).reshaped({2, 2}),
         reals({2}, {7, 8})}},
       reals({2, 3}, {1, 2, 7, 8, 5, 6})},
      {{"RoiAlign",
        16,
        {reals({1, 1, 1, 4}, {0, 3, 9, 90}), reals({1, 4}, {0, 0, 3, 1}), list_of({0})}},
       reals({1, 1, 1, 1}, {4})},
  };
  for (const auto& entry : rows) {
    SCOPED_TRACE(fmt::format("row {}, {}", &entry - rows, entry.first.type));
    EXPECT_THAT(entry.first.run(), is_close_to(entry.second));
  }
}

TEST(OnnxImport, SaysWhyANodeIsRefused) {
  const Tensor x = reals({2}, {1, 2});
  const std::pair<OneNode, const char*> rows[] = {
      {{"Relu", 13, {x}, {{"novelty", 1.0F}}},
       "Relu x1 ('only': its attribute 'novelty' is not supported)"},
      {{"Softmax", 13, {x}, {{"axis", 1.0F}}}, "'axis' is of the wrong kind"},
      {{"Add", 13, {x, list_of({1})}}, "not float32 and int64"},
      {{"Reshape", 13, {x}}, "'shape' is missing"},
      {{"Cast", 13, {x}, {{"to", int64_t{4}}}}, "uint16 is not supported"},
      {{"Gather", 13, {x, list_of({2})}}, "the index 2 is outside"},
      {{"Pad", 13, {x, list_of({kLast, kFirst})}}, "is outside 0 to"},
      {{"Pad", 13, {x, list_of({1, 1})}, {{"mode", "mirror"s}}}, "reflect"},
      {{"Tile", 13, {x, list_of({kLast})}}, "past the limit"},
      {{"ConstantOfShape", 13, {list_of({1})}}, "its input 'x' depends on the data"},
      {{"MaxPool", 13, {reals({1, 1, 1, 1, 1, 1}, {0})}}, "1 to 3 are supported"},
  };
  for (const auto& entry : rows) {
    EXPECT_THAT([&] { entry.first.run(); }, fails_with<ModelError>(entry.second));
  }
}

onnx::File model_of(std::vector<onnx::FileNode> nodes) {
  return {13, {{"x", DataType::kFloat32}}, {{"y"}}, std::move(nodes)};
}

Graph import_for_pairs(const onnx::File& file) {
  return onnx::import_graph(file, std::array{Shape{2}});
}

TEST(OnnxImport, ListsEveryUnsupportedNodeInOneError) {
  const onnx::File file = model_of({{"first", "Strange", {"x"}, {"a"}},
                                    {"fine", "Relu", {"a"}, {"b"}},
                                    {"second", "Strange", {"b"}, {"c"}},
                                    {"unused", "Dead", {"x"}, {"d"}},
                                    {"soft", "Softmax", {"x"}, {"e"}, {{"axis", int64_t{3}}}},
                                    {"last", "com.example.Own", {"c", "e"}, {"y"}}});
  EXPECT_THAT([&] { import_for_pairs(file); },
              fails_with<ModelError>(
                  "not supported: Softmax x1 ('soft': a tensor of 1 dimensions has no axis 3), "
                  "Strange x2 (first 'first': unknown operator), "
                  "com.example.Own x1 ('last': unknown operator; if a framejet plugin has it, "
                  "give that with --plugin)"));
}

TEST(OnnxImport, TakesNodesOutOfOrderButNotInACircle) {
  const onnx::FileNode sum{"sum", "Add", {"a", "x"}, {"y"}};
  const Graph graph = import_for_pairs(model_of({sum, {"abs", "Abs", {"x"}, {"a"}}}));
  EXPECT_THAT(reference::run(graph, std::array{reals({2}, {-1, 2})})[0],
              is_close_to(reals({2}, {0, 4})));
  EXPECT_THAT(
      [&] {
        import_for_pairs(model_of({sum, {"abs", "Abs", {"y"}, {"a"}}}));
      },
      fails_with<ModelError>("Add 'sum' reads 'a', which nothing makes"));
}

TEST(OnnxImport, RefusesAHugeConstantBeforeMakingIt) {
  onnx::File file = model_of({{"fill", "ConstantOfShape", {"size"}, {"y"}}});
  file.initializers["size"] = list_of({1 << 15, 1 << 15});
  EXPECT_THAT([&] { import_for_pairs(file); }, fails_with<ModelError>("computed constant"));
}

TEST(OnnxImport, MeetsDamageWithNothingButModelErrors) {
  const OneNode conv{
      "ConvTranspose",
      13,
      {random_tensor({1, 2, 3, 3}, 1), random_tensor({2, 1, 2, 2}, 2)},
      {{"strides", Integers{2, 2}}, {"pads", Integers{1, 0, 0, 1}}, {"group", int64_t{2}}}};
  const std::string intact = onnx::serialize(conv.file());
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = intact;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const onnx::File file = onnx::parse_file(bytes);
      onnx::import_graph(file, std::vector(file.inputs.size(), conv.inputs[0].shape()));
    } catch (const ModelError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace framejet::test
