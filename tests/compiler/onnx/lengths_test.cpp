// Values whose length depends on the data.

#include "framejet/error.hpp"
#include "models.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using Nodes = std::vector<onnx::FileNode>;

/// A model that runs `tail` on "kept", the rows of "x" with a positive first element, and on "at",
/// their indices.
onnx::File filter_then(const Nodes& tail) {
  Nodes nodes{make("first", "Gather", {"x", "0"}, {{"axis", whole(1)}}),
              make("is_kept", "Greater", {"first", "0.0"}),
              make("found", "NonZero", {"is_kept"}),
              make("tuples", "Transpose", {"found"}),
              make("kept", "GatherND", {"x", "tuples"}),
              make("at", "Squeeze", {"tuples", "[1]"})};
  nodes.insert(nodes.end(), tail.begin(), tail.end());
  return body_of({"x"}, nodes, {"y"},
                 {{"0", one_int64(0)},
                  {"1", one_int64(1)},
                  {"-1", one_int64(-1)},
                  {"0.0", floats({}, {0})},
                  {"1.5", floats({}, {1.5})},
                  {"[0]", int64s({0})},
                  {"[1]", int64s({1})},
                  {"[2]", int64s({2})},
                  {"[-1]", int64s({-1})},
                  {"[2,-1]", int64s({2, -1})},
                  {"[4,2]", int64s({4, 2})},
                  {"weights", floats({2, 1}, {1, 10})}});
}

const Tensor kRows = floats({4, 2}, {-9, -9, 1, 2, 3, 4, 5, 6});

TEST(OnnxLengths, RowWiseOperatorsGiveWhatTheyGiveWithoutPadding) {
  const onnx::Attributes first_axis{{"axis", whole(0)}};
  const onnx::FileNode shape = make("shape", "Shape", {"kept"});
  const onnx::FileNode length = make("length", "Gather", {"shape", "[0]"});
  const auto top_k = [](const onnx::Texts& outputs, std::int64_t largest) {
    return onnx::FileNode{
        "top", "TopK", {"kept", "k"}, outputs, {{"axis", whole(0)}, {"largest", whole(largest)}}};
  };
  const Nodes tails[] = {
      {make("y", "Mul", {"kept", "kept"})},
      {make("y", "Concat", {"kept", "kept"}, {{"axis", whole(1)}})},
      {make("y", "Transpose", {"kept"})},
      {make("y", "MatMul", {"kept", "weights"})},
      {make("y", "Softmax", {"kept"})},
      {make("y", "Reshape", {"kept", "[-1]"})},
      {make("y", "Slice", {"kept", "[0]", "[1]"})},
      {make("y", "Slice", {"kept", "[0]", "[2]"})},
      {make("y", "Gather", {"x", "at"})},
      {make("y", "Gather", {"kept", "-1"})},
      {make("y", "ReduceMin", {"kept", "[0]"})},
      {make("y", "ReduceSum", {"kept"})},
      {make("y", "CumSum", {"kept", "0"})},
      {make("y", "Size", {"kept"})},
      {make("y", "Compress", {"x", "is_kept"}, first_axis)},
      {make("minus", "Neg", {"kept"}), make("y", "ScatterND", {"x", "tuples", "minus"})},
      {make("ones", "Cast", {"is_kept"}, {{"to", whole(7)}}), make("count", "ReduceSum", {"ones"}),
       make("y", "Expand", {"1", "count"})},
      {make("y", "Shape", {"kept"})},
      {shape, make("y", "ConstantOfShape", {"shape"})},
      {shape, make("y", "Expand", {"0.0", "shape"})},
      {shape, make("width", "Gather", {"shape", "1"}), make("y", "Range", {"0", "width", "1"})},
      {shape, length, make("to", "Concat", {"[1]", "length", "[-1]"}, first_axis),
       make("y", "Reshape", {"kept", "to"})},
      {make("y", "Concat", {"kept", "x", "kept", "kept"}, first_axis)},
      {make("flat", "Reshape", {"kept", "[-1]"}), make("few", "Slice", {"flat", "[0]", "[1]"}),
       make("y", "Concat", {"flat", "few", "flat"}, first_axis)},
      {make("turned", "Transpose", {"kept"}),
       make("y", "Concat", {"turned", "weights", "turned"}, {{"axis", whole(1)}})},
      {shape, length, make("both", "Concat", {"[2]", "length"}, first_axis),
       make("k", "ReduceMin", {"both"}), top_k({"y", "where"}, 1)},
      {shape, length, make("k", "Min", {"length", "[2]"}), top_k({"best", "y"}, 0)},
      {shape, length, make("k", "Min", {"length", "[1]"}), top_k({"y", "where"}, 1)},
      {shape, length, make("k", "Identity", {"length"}), top_k({"best", "y"}, 1)},
      {shape, length, make("end", "Sub", {"length", "[2]"}),
       make("y", "Slice", {"kept", "[0]", "end"})},
      {shape, length, make("end", "Add", {"length", "[1]"}),
       make("y", "Slice", {"kept", "[0]", "end"})},
      {make("last", "Gather", {"x", "[-1]"}), make("place", "Unsqueeze", {"[-1]", "[0]"}),
       make("y", "ScatterND", {"kept", "place", "last"})},
      {make("column", "Gather", {"kept", "0"}, {{"axis", whole(1)}}),
       make("is_large", "Greater", {"column", "1.5"}), make("large", "NonZero", {"is_large"}),
       make("from_start", "Squeeze", {"large", "[0]"}), shape, length,
       make("from_end", "Sub", {"from_start", "length"}),
       make("picked", "Gather", {"column", "from_start"}), make("minus", "Neg", {"picked"}),
       make("y", "ScatterElements", {"column", "from_end", "minus"})},
  };
  for (const Nodes& tail : tails) {
    for (const Tensor& x :
         {kRows, floats({4, 2}, {-9, -9, -8, 0, 7, 8, -7, 99}), random_tensor({4, 2}, 1, 1, 2)}) {
      SCOPED_TRACE(fmt::format("row {}, {}", &tail - tails, tail.back().type));
      onnx::File folded = filter_then(tail);  // With constant data, every length is known.
      folded.inputs.clear();
      folded.initializers["x"] = x;
      EXPECT_THAT(run_model(filter_then(tail), {x}),
                  testing::ElementsAre(is_close_to(run_model(folded, {})[0])));
    }
  }
}

TEST(OnnxLengths, AnOutputIsCutToItsLength) {
  const onnx::File file = filter_then({make("y", "Identity", {"kept"})});
  EXPECT_THAT(run_model(file, {kRows})[0], is_close_to(floats({3, 2}, {1, 2, 3, 4, 5, 6})));
  EXPECT_EQ(run_model(file, {random_tensor({4, 2}, 1, -2, -1)})[0].shape(), (Shape{0, 2}));
  EXPECT_EQ(run_model(file, {floats({1, 2}, {1, 2})})[0].shape(), (Shape{1, 2}));
}

TEST(OnnxLengths, TheLeastOfAConstantAndALengthNeedsRoomForTheConstantOnly) {
  const onnx::Attributes first_axis{{"axis", whole(0)}};
  const onnx::File file = filter_then(
      {make("shape", "Shape", {"at"}), make("both", "Concat", {"[2]", "shape"}, first_axis),
       make("k", "ReduceMin", {"both"}), make("best", "TopK", {"kept", "k"}, first_axis),
       make("y", "Concat", {"best", "best"}, first_axis)});
  const Graph graph = import_for(file, {kRows});
  EXPECT_EQ(graph.shape(graph.outputs[0].value), (Shape{4, 2}));
  EXPECT_THAT(run_model(file, {kRows})[0], is_close_to(floats({4, 2}, {5, 6, 3, 4, 5, 6, 3, 4})));
  EXPECT_EQ(run_model(file, {random_tensor({4, 2}, 1, -2, -1)})[0].shape(), (Shape{0, 2}));
}

TEST(OnnxLengths, WhatWouldSeeThePaddingIsRefused) {
  const Nodes tails[] = {
      {make("y", "ReduceMean", {"kept"})},
      {make("y", "Softmax", {"kept"}, {{"axis", whole(0)}})},
      {make("y", "Add", {"kept", "x"})},
      {make("y", "Concat", {"kept", "x"}, {{"axis", whole(1)}})},
      {make("size", "Size", {"kept"}), make("k", "Unsqueeze", {"size", "[0]"}),
       make("y", "TopK", {"kept", "k"})},
      {make("y", "Slice", {"kept", "[0]", "[-1]"})},
      {make("y", "Reshape", {"kept", "[2,-1]"})},
      {make("y", "Reshape", {"kept", "[4,2]"})},
      {make("y", "Tile", {"kept", "[4,2]"})},
      {make("turned", "Transpose", {"kept"}), make("y", "MatMul", {"turned", "kept"})},
      {make("turned", "Transpose", {"kept"}), make("y", "Reshape", {"turned", "[-1]"})},
      {make("size", "Size", {"kept"}), make("y", "Range", {"0", "size", "1"})},
  };
  for (const Nodes& tail : tails) {
    EXPECT_THAT([&] { import_for(filter_then(tail), {kRows}); },
                fails_with<ModelError>("depends on the data"))
        << "row " << &tail - tails;
  }
}

TEST(OnnxLengths, NmsSkipsBoxesThatWereFilteredOut) {
  const onnx::Attributes second_axis{{"axis", whole(1)}};
  const onnx::File file = body_of(
      {"boxes", "scores", "is_kept"},
      {make("b", "Compress", {"boxes", "is_kept"}, second_axis),
       make("s", "Compress", {"scores", "is_kept"}, {{"axis", whole(2)}}),
       make("rows", "NonMaxSuppression", {"b", "s", "most", "iou"}),
       make("at", "Gather", {"rows", "2"}, second_axis),
       make("y", "Gather", {"b", "at"}, second_axis)},
      {"y"}, {{"most", int64s({1LL << 62})}, {"iou", floats({1}, {0.5})}, {"2", one_int64(2)}});
  const Tensor boxes = floats({1, 4, 4}, {5, 5, 6, 6, 0, 0, 2, 2, 0, 0, 2, 2.1F, 8, 8, 9, 9});
  const Tensor is_kept = floats({4}, {0, 1, 1, 1}).cast(DataType::kBool);
  EXPECT_THAT(run_model(file, {boxes, floats({1, 1, 4}, {0.9F, 0.5F, 0.6F, 0.7F}), is_kept})[0],
              is_close_to(floats({1, 2, 4}, {8, 8, 9, 9, 0, 0, 2, 2.1F})));
}

}  // namespace
}  // namespace framejet::test
