#include <cmath>
#include <limits>

#include "compiler/ir/builder.hpp"
#include "compiler/ir/reference.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using enum DataType;
using enum Function;
using PoolKind = op::Pool::Kind;
using ReduceKind = op::Reduce::Kind;

Tensor floats(const Shape& shape, const std::vector<float>& values) {
  return Tensor::of(shape, values);
}
Tensor longs(const Shape& shape, const std::vector<std::int64_t>& values) {
  return Tensor::of(shape, values);
}

op::Elementwise unary(Function function, DataType from, DataType to) {
  return {make_expression(function, std::array{from}, to)};
}

op::Elementwise binary(Function function, DataType type) {
  return {make_expression(function, std::array{type, type}, type)};
}

TEST(Reference, GivesTheValuesWorkedOutByHand) {
  constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
  const Tensor grid = floats({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Tensor rows = floats({2, 3}, {1, 5, 5, 4, 2, 0});
  const Tensor logits = floats({2, 1}, {1000, 1000 + std::log(3.0F)});
  const op::Window padded{{2, 2}, {2, 2}, {1, 1}, {1, 1}, {0, 0}};
  const op::Window halving{{2, 2}, {2, 2}};
  const Expression relu_of_difference = {
      {kInput}, {kInput, kFloat32, {1}}, {kSub, kFloat32, {0, 1}}, {kRelu, kFloat32, {2}}};
  const struct {
    Op op;
    std::vector<Tensor> inputs;
    Tensor expected;
  } rows_of_table[] = {
      {op::Conv{padded},
       {grid, floats({1, 1, 2, 2}, {1, 2, 3, 4}), floats({1}, {10})},
       floats({1, 1, 2, 2}, {14, 28, 46, 87})},
      {op::Conv{{{2, 2}, {1, 1}, {2, 2}}},
       {grid, floats({1, 1, 2, 2}, {1, 2, 3, 4}), floats({1}, {0})},
       floats({1, 1, 1, 1}, {64})},
      {op::Conv{{}, 2, relu_of_difference},
       {floats({1, 2, 1, 2}, {1, 2, 3, 4}), floats({2, 1, 1, 1}, {2, 3}), floats({2}, {0, 1}),
        floats({2, 1, 1}, {3, 5})},
       floats({1, 2, 1, 2}, {0, 1, 5, 8})},
      {op::MatMul{},
       {floats({2, 1, 2}, {1, 2, 3, 4}), floats({1, 2, 2}, {1, 0, 10, 1})},
       floats({2, 1, 2}, {21, 2, 43, 4})},
      {binary(kAdd, kFloat32),
       {floats({2, 1}, {10, 20}), floats({2}, {1, 2})},
       floats({2, 2}, {11, 12, 21, 22})},
      {binary(kDiv, kInt64),
       {longs({3}, {-7, 7, kMin}), longs({3}, {2, 0, -1})},
       longs({3}, {-3, 0, kMin})},
      {binary(kMod, kInt64),
       {longs({3}, {-7, 7, kMin}), longs({3}, {3, -3, -1})},
       longs({3}, {2, -2, 0})},
      {binary(kFmod, kInt64),
       {longs({3}, {-7, 7, 1}), longs({3}, {3, -3, 0})},
       longs({3}, {-1, 1, 0})},
      {unary(kRound, kFloat32, kFloat32), {floats({3}, {0.5, 1.5, -2.5})}, floats({3}, {0, 2, -2})},
      {unary(kSilu, kFloat32, kFloat32),
       {floats({3}, {-200, 1, 0})},
       floats({3}, {0, 0.7310586F, 0})},
      {unary(kGelu, kFloat32, kFloat32),
       {floats({2}, {-1, 1})},
       floats({2}, {-0.1586553F, 0.8413447F})},
      {unary(kSoftplus, kFloat32, kFloat32),
       {floats({2}, {0, 200})},
       floats({2}, {0.6931472F, 200})},
      {unary(kCast, kFloat32, kInt8),
       {floats({3}, {-1.9F, 300, NAN})},
       Tensor::of<std::int8_t>({3}, {-1, 127, 0})},
      {op::Pool{PoolKind::kMax, halving, true}, {grid}, floats({1, 1, 2, 2}, {5, 6, 8, 9})},
      {op::Pool{PoolKind::kAverage, padded}, {grid}, floats({1, 1, 2, 2}, {1, 2.5, 5.5, 7})},
      {op::Pool{PoolKind::kAverageWithPadding, padded},
       {grid},
       floats({1, 1, 2, 2}, {0.25, 1.25, 2.75, 7})},
      {op::Pool{PoolKind::kAverageWithPadding, halving, true},
       {grid},
       floats({1, 1, 2, 2}, {3, 4.5, 7.5, 9})},
      {op::Resize{{{0, 2, {0, 1}, {0.25, 0.75}}, {1, 1, {2, 0}, {1, 1}}}},
       {rows},
       floats({1, 2}, {1.25, 3.25})},
      {op::Softmax{0}, {logits}, floats({2, 1}, {0.25, 0.75})},
      {op::SoftmaxMean{0}, {logits, floats({2}, {4, 8})}, floats({1, 1}, {7})},
      {op::Normalize{0, 5}, {floats({2, 1}, {1000, 1004})}, floats({2, 1}, {-2 / 3.0F, 2 / 3.0F})},
      {op::Reduce{ReduceKind::kMean, {0}}, {rows}, floats({1, 3}, {2.5, 3.5, 2.5})},
      {op::Reduce{ReduceKind::kProduct, {0, 1}},
       {longs({2, 1}, {-3, 1LL << 40})},
       longs({1, 1}, {-(3LL << 40)})},
      {op::Reduce{ReduceKind::kArgMax, {1}}, {rows}, longs({2, 1}, {1, 0})},
      {op::TopK{1, 2}, {rows}, longs({2, 2}, {1, 2, 0, 1})},
      {op::Gather{1},
       {floats({1, 3}, {1, 2, 3}), longs({2, 2}, {-1, 1, 99, kMin})},
       floats({2, 2}, {3, 2, 3, 1})},
      {op::Pad{{1, 0}, {0, 1}, 7}, {longs({1, 2}, {1, 2})}, longs({2, 3}, {7, 7, 7, 1, 2, 7})},
      {op::Concat{1},
       {floats({2, 1}, {8, 9}), floats({2, 0}, {}), rows},
       floats({2, 4}, {8, 1, 5, 5, 9, 4, 2, 0})},
      {op::Transpose{{1, 0}}, {rows}, floats({3, 2}, {1, 4, 5, 2, 5, 0})},
      {op::Slice{1, 2, 2, -2}, {rows}, floats({2, 2}, {5, 1, 0, 4})},
      {op::Expand{{2, 2}}, {longs({2, 1}, {1, 2})}, longs({2, 2}, {1, 1, 2, 2})},
  };
  for (const auto& row : rows_of_table) {
    SCOPED_TRACE(fmt::format("row {}, {}", &row - rows_of_table, name_of(row.op)));
    const Tensor result = reference::evaluate(row.op, row.inputs).back();
    EXPECT_EQ(result.type(), row.expected.type());
    EXPECT_THAT(result, is_close_to(row.expected, 2e-5));
  }
}

TEST(InferTypes, RefusesWhatKernelsCouldNotRun) {
  const TensorType image{kFloat32, {1, 4, 5, 5}};
  const TensorType weights{kFloat32, {6, 4, 1, 1}};
  const TensorType bias{kFloat32, {6}};
  const TensorType whole{kInt64, {3}};
  const struct {
    Op op;
    std::vector<TensorType> inputs;
    const char* message;
  } rows[] = {
      {op::Conv{}, {image, weights}, "takes 3 inputs"},
      {op::Conv{{}, 2}, {image, weights, bias}, "in 2 groups do not fit"},
      {op::Conv{{{3, 3}}}, {image, weights, bias}, "do not fit a window of 3x3"},
      {op::Conv{{{1, 1}, {0, 1}}}, {image, weights, bias}, "must be 1 to"},
      {op::Conv{{}, 1, binary(kAdd, kFloat32).expression},
       {image, weights, bias, {kFloat32, {2, 1, 1, 1}}},
       "the epilogue turns"},
      {op::MatMul{}, {image, weights}, "cannot be multiplied"},
      {binary(kAdd, kFloat32), {image, bias}, "do not broadcast"},
      {binary(kPow, kInt64), {whole, whole}, "pow does not take int64"},
      {binary(kLess, kInt64), {whole, whole}, "less gives bool"},
      {op::Elementwise{{{kNeg}}}, {image}, "not yet made"},
      {op::Pool{PoolKind::kMax, {{6, 1}}}, {image}, "does not fit"},
      {op::Pool{PoolKind::kMax, {{2, 2}, {1, 1}, {1, 1}, {2, 0}}}, {image}, "nothing but padding"},
      {op::Resize{{{0, 1, {3}, {1}}}}, {whole}, "reads outside"},
      {op::Resize{{{0, 2, {0, 1}, {1, 1}}}}, {whole}, "takes floats"},
      {op::Softmax{4}, {image}, "no axis 4"},
      {op::Reduce{ReduceKind::kSum, {1, 1}}, {image}, "distinct axes"},
      {op::TopK{0, 4}, {whole}, "cannot take 4 of 3"},
      {op::Gather{0}, {{kFloat32, {2, 2}}, {kInt64, {1, 3}}}, "do not fit"},
      {op::Pad{{-1}, {0}}, {whole}, "padding of -1"},
      {op::Concat{0}, {image, weights}, "cannot be joined"},
      {op::Reshape{{4}}, {whole}, "cannot take the shape"},
      {op::Transpose{{0, 1, 1, 2}}, {image}, "twice"},
      {op::Slice{0, 1, 3}, {whole}, "do not fit an extent of 3"},
      {op::Expand{{1}}, {whole}, "cannot be expanded"},
      {op::Expand{{1 << 30, 4, 5, 5}}, {image}, "past the limit"},
  };
  for (const auto& row : rows) {
    EXPECT_THAT([&] { infer_types(row.op, row.inputs); }, fails_with<ModelError>(row.message));
  }
}

TEST(Graph, FoldsConstantsAndDropsWhatNoOutputNeeds) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input("x", {kFloat16, {2}});
  const ValueId two = builder.scalar(2);
  const ValueId six = builder.apply(kMul, {two, 3.0});
  const ValueId nothing = builder.slice(x, {0, 0, 0});
  EXPECT_THAT(graph.nodes, testing::IsEmpty());

  builder.apply(kNeg, {builder.apply(kAbs, {x})});
  graph.add_output("y", builder.add(op::Concat{0}, {nothing, builder.apply(kAdd, {x, six})}));
  remove_dead_nodes(graph);
  ASSERT_EQ(graph.nodes.size(), 2);
  EXPECT_EQ(graph.nodes[1].inputs.size(), 1);
  EXPECT_EQ(graph.constant(two), nullptr);
  const Tensor input = floats({2}, {1, 2}).cast(kFloat16);
  EXPECT_THAT(reference::run(graph, {&input, 1})[0], is_close_to(floats({2}, {7, 8}), 0));
}

TEST(Graph, NamesTheNodeThatDoesNotFit) {
  Graph graph;
  const ValueId x = graph.add_input("x", {kFloat32, {1, 1, 1, 1}});
  const ValueId bias = graph.add_constant(floats({1}, {0}));
  EXPECT_THAT(
      [&] {
        graph.add("stem", op::Conv{}, {x, x, bias});
      },
      fails_with<ModelError>("Conv 'stem': its weights are computed"));
}

TEST(Builder, AttendsHeadByHead) {
  Graph graph;
  Builder builder(graph);
  // The first head's scores are 0 and log 3, and the second's are equal.
  const ValueId query = builder.constant(floats({1, 1, 2}, {std::log(3.0F), 0}));
  const ValueId key = builder.constant(floats({1, 2, 2}, {0, 5, 1, 9}));
  const ValueId value = builder.constant(floats({1, 2, 2}, {4, 10, 8, 20}));
  const ValueId result = builder.attention(query, key, value, 2);
  EXPECT_THAT(*graph.constant(result), is_close_to(floats({1, 1, 2}, {7, 15})));
}

}  // namespace
}  // namespace framejet::test
