#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/dispatch.hpp"
#include "compiler/kernels/codegen/writer.hpp"
#include "compiler/kernels/families.hpp"

namespace framejet {
namespace {

constexpr int kRowThreads = 256;

ThreadMap row_map(const LayerTensor& input, std::span<const int> axes) {
  ThreadMap map = element_map(input);
  for (const int axis : axes) {
    map.extents[axis] = 1;
  }
  return map;
}

/// Two tactics that differ in threads per row. `describe(writer)` adds the kernel's constants.
template <typename Describe>
std::vector<Tactic> row_tactics(const char* kernel, const Layer& layer, std::span<const int> axes,
                                Describe describe) {
  const LayerTensor& input = layer.inputs[0];
  const ThreadMap map = row_map(input, axes);
  Shape spans(map.extents.size(), 1);
  for (const int axis : axes) {
    spans[axis] = input.layout.shape[axis];
  }
  const int axis = axes.empty() ? 0 : axes.back();
  const int width = static_cast<int>(std::gcd(spans[axis], vector_width(input, axis)));
  const bool is_adjacent = spans[map.order.back()] > 1;
  const auto pieces = static_cast<std::uint64_t>(element_count(spans) / width);

  // Strided rows go at least 16 to a block, so that adjacent threads read whole 32-byte sectors.
  const int largest = is_adjacent ? (pieces > 1024 ? kRowThreads : 32) : kRowThreads / 16;
  const int usual = std::clamp(static_cast<int>(std::bit_floor(pieces / 4)), 1, largest);
  std::vector<Tactic> tactics;
  for (const int threads : {usual, std::min(2 * usual, kRowThreads)}) {
    TacticWriter writer(kernel, fmt::format("{} threads per row", threads), kRowThreads);
    writer.thread_map("RowCoord", map, kRowThreads / threads);
    writer.tensor("Input", input);
    writer.tensor("Output", layer.outputs[0]);
    writer.integers("Spans", spans);
    writer.integer("kLength", element_count(spans));
    writer.integer("kAxis", axis);
    writer.integer("kWidth", width);
    writer.integer("kThreadsPerRow", threads);
    writer.flag("kThreadsAreAdjacent", is_adjacent);
    describe(writer);
    tactics.push_back(writer.tactic());
  }
  return tactics;
}

struct Fold {
  Function function;
  double identity;
};

Fold fold_for(op::Reduce::Kind kind, DataType type) {
  const auto [lowest, highest] = dispatch(type, []<typename T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      return std::pair<double, double>(std::numeric_limits<T>::min(),
                                       std::numeric_limits<T>::max());
    } else {
      return std::pair<double, double>(-INFINITY, INFINITY);
    }
  });
  switch (kind) {
    case op::Reduce::Kind::kProduct:
      return {Function::kMul, 1};
    case op::Reduce::Kind::kMax:
      return {Function::kMax, lowest};
    case op::Reduce::Kind::kMin:
      return {Function::kMin, highest};
    default:
      return {Function::kAdd, 0};
  }
}

}  // namespace

std::vector<Tactic> tactics_for(const op::Softmax& op, const Layer& layer) {
  return row_tactics("softmax", layer, {&op.axis, 1},
                     [&](TacticWriter& writer) { writer.epilogue({}, {}, layer.outputs[0]); });
}

std::vector<Tactic> tactics_for(const op::SoftmaxMean& op, const Layer& layer) {
  return row_tactics("softmax_mean", layer, {&op.axis, 1},
                     [&](TacticWriter& writer) { writer.tensor("Weights", layer.inputs[1]); });
}

std::vector<Tactic> tactics_for(const op::Normalize& op, const Layer& layer,
                                const TacticQuery& query) {
  return row_tactics("normalize", layer, {&op.axis, 1}, [&](TacticWriter& writer) {
    writer.number("kEpsilon", op.epsilon, DataType::kFloat32);
    writer.epilogue(op.epilogue, std::span(layer.inputs).subspan(1), layer.outputs[0]);
    if (query.batch * writer.tactic().work_per_item <=
        2 * std::int64_t{query.gpu.multiprocessors}) {
      writer.flag("kPrefetchesOperands", true);
    }
  });
}

std::vector<Tactic> tactics_for(const op::Reduce& op, const Layer& layer,
                                const TacticQuery& query) {
  using Kind = op::Reduce::Kind;
  if (op.kind == Kind::kArgMax || op.kind == Kind::kArgMin) {
    return row_tactics("arg_best", layer, op.axes, [&](TacticWriter& writer) {
      writer.flag("kLargest", op.kind == Kind::kArgMax);
    });
  }
  const Layout& input = layer.inputs[0].layout;
  const DataType type = loaded_type(input);
  const Fold fold = fold_for(op.kind, type);
  const std::int64_t length =
      element_count(input.shape) / element_count(layer.outputs[0].layout.shape);
  std::vector<Tactic> tactics = row_tactics("reduce", layer, op.axes, [&](TacticWriter& writer) {
    writer.number("kIdentity", fold.identity, type);
    writer.integer("kDivisor", op.kind == Kind::kMean ? length : 1);
    writer.expression(make_expression(fold.function, std::array{type, type}, type), {}, 0,
                      layer.outputs[0]);
  });
  // Also offer a spatial mean as pooling: on large batches, its vector loads beat scalar ones.
  constexpr std::int64_t kLargestWindow = 256;
  if (op.kind == Kind::kMean && op.axes == std::vector{2, 3} && input.shape.size() == 4 &&
      type == DataType::kFloat32 && length <= kLargestWindow &&
      vector_width(layer.inputs[0], 1) > 1) {
    const op::Window whole{{static_cast<int>(input.shape[2]), static_cast<int>(input.shape[3])}};
    tactics.push_back(tactics_for(op::Pool{op::Pool::Kind::kAverage, whole}, layer, query).front());
  }
  return tactics;
}

std::vector<Tactic> tactics_for(const op::TopK& op, const Layer& layer) {
  constexpr std::int64_t kMaxInSharedMemory = 8192;
  const std::int64_t length = layer.inputs[0].layout.shape[op.axis];
  const auto threads = static_cast<int>(std::clamp<std::int64_t>(round_up(length, 32), 32, 1024));
  TacticWriter writer("top_k", "", threads);
  writer.thread_map("RowCoord", row_map(layer.inputs[0], {&op.axis, 1}), 1);
  writer.tensor("Input", layer.inputs[0]);
  writer.tensor("Values", layer.outputs[0]);
  writer.tensor("Positions", layer.outputs[1]);
  writer.integer("kAxis", op.axis);
  writer.integer("kLength", length);
  writer.integer("kCount", op.count);
  writer.flag("kLargest", op.largest);
  // Sorting all of a short row is faster than a radix select followed by a sort.
  writer.flag("kChoosesFirst", length > 256 && op.count <= kMaxInSharedMemory);
  return {writer.tactic()};
}

std::vector<Tactic> tactics_for(const op::RunningSum& op, const Layer& layer) {
  TacticWriter writer("running_sum", "", kRowThreads);
  writer.thread_map("RowCoord", row_map(layer.inputs[0], {&op.axis, 1}), kRowThreads / 32);
  writer.tensor("Input", layer.inputs[0]);
  writer.tensor("Output", layer.outputs[0]);
  writer.integer("kAxis", op.axis);
  writer.integer("kLength", layer.inputs[0].layout.shape[op.axis]);
  return {writer.tactic()};
}

std::vector<Tactic> tactics_for(const op::Nms& op, const Layer& layer) {
  TacticWriter writer("nms", "", kRowThreads);
  writer.thread_map("RowCoord", row_map(layer.inputs[1], std::array{2}), 1);
  writer.tensor("Boxes", layer.inputs[0]);
  writer.tensor("Scores", layer.inputs[1]);
  writer.tensor("Output", layer.outputs[0]);
  writer.integer("kLength", layer.inputs[1].layout.shape[2]);
  writer.integer("kCount", op.count);
  writer.number("kIouThreshold", op.iou_threshold, DataType::kFloat32);
  writer.number("kScoreThreshold", op.score_threshold, DataType::kFloat32);
  return {writer.tactic()};
}

}  // namespace framejet
