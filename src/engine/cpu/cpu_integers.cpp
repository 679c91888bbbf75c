#include "engine/cpu/cpu_integers.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "compiler/ir/builder.hpp"

namespace framejet {
namespace {

/// Float32 is exact for integers up to twice this, which leaves headroom for computing remainders.
constexpr std::int64_t kMaxSafeInteger = 1 << 23;

bool is_wide_integer(DataType type) { return type == DataType::kInt32 || type == DataType::kInt64; }

bool has_large_integers(const Tensor& tensor) {
  return is_wide_integer(tensor.element()) &&
         std::ranges::any_of(
             tensor.cast(DataType::kInt64).values<std::int64_t>(),
             [](std::int64_t x) { return x < -kMaxSafeInteger || x > kMaxSafeInteger; });
}

bool touches_integers(const Graph& graph, const Node& node) {
  const auto is_integer = [&](ValueId value) { return is_wide_integer(graph.type(value).element); };
  return std::ranges::any_of(node.inputs, is_integer) ||
         std::ranges::any_of(node.outputs, is_integer);
}

/// Whether an integer node has a constant or an input extent beyond kMaxSafeInteger.
bool always_has_large_integers(const Graph& graph, const Node& node) {
  const auto is_large = [&](ValueId value) {
    const Tensor* constant = graph.constant(value);
    return (constant != nullptr && has_large_integers(*constant)) ||
           std::ranges::any_of(graph.shape(value),
                               [](std::int64_t extent) { return extent > kMaxSafeInteger; });
  };
  const auto* pad = std::get_if<op::Pad>(&node.op);
  return touches_integers(graph, node) &&
         (std::ranges::any_of(node.inputs, is_large) ||
          (pad != nullptr && std::abs(pad->fill) > kMaxSafeInteger));
}

/// Adds float arithmetic that bounds the magnitude of the node's integer results. It works from the
/// operands, since the result may have wrapped. Empty if the node cannot grow an integer.
std::optional<ValueId> as_float_arithmetic(Builder& builder, const Node& node) {
  using enum Function;
  using Kind = op::Reduce::Kind;
  if (!is_wide_integer(builder.element(node.outputs[0]))) {
    return std::nullopt;
  }
  const auto operand = [&](int i) { return builder.cast(node.inputs[i], DataType::kFloat32); };
  const auto magnitudes = [&] { return builder.apply(kAbs, {operand(0)}); };
  if (const auto* elementwise = std::get_if<op::Elementwise>(&node.op)) {
    const Function function = elementwise->expression.back().function;
    if (function == kCast && is_float(builder.element(node.inputs[0]))) {
      return node.inputs[0];
    }
    if (function == kAdd || function == kSub || function == kMul) {
      return builder.apply(function, {operand(0), operand(std::ssize(node.inputs) > 1 ? 1 : 0)});
    }
  } else if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    if (reduce->kind == Kind::kSum || reduce->kind == Kind::kMean) {
      return builder.add(op::Reduce{Kind::kSum, reduce->axes}, {magnitudes()});
    }
    if (reduce->kind == Kind::kProduct) {
      return builder.add(*reduce, {builder.apply(kMax, {magnitudes(), 1.0})});
    }
  } else if (const auto* running = std::get_if<op::RunningSum>(&node.op)) {
    return builder.add(op::Reduce{Kind::kSum, {running->axis}}, {magnitudes()});
  }
  return std::nullopt;
}

/// Appends an output with each computed integer tensor's largest magnitude, after a dummy 0.
Graph with_integer_magnitudes(Graph graph) {
  Builder builder(graph);
  std::vector<ValueId> magnitudes{builder.filled({DataType::kFloat32, {1}}, 0)};
  for (const Node& node : std::vector(graph.nodes)) {
    if (const std::optional<ValueId> floats = as_float_arithmetic(builder, node)) {
      const ValueId flat = builder.reshape(*floats, {element_count(builder.shape(*floats))});
      magnitudes.push_back(builder.add(op::Reduce{op::Reduce::Kind::kMax, {0}},
                                       {builder.apply(Function::kAbs, {flat})}));
    }
  }
  graph.add_output("magnitudes", builder.concat(magnitudes, 0));
  return graph;
}

std::unique_ptr<Backend> partition_at_integers(const Graph& graph,
                                               const MakeBackend& make_rounding) {
  return make_partitioned_backend(
      graph, [&](const Node& node) { return !touches_integers(graph, node); }, make_rounding);
}

class ExactIntegerBackend final : public Backend {
 public:
  ExactIntegerBackend(Graph graph, MakeBackend make_rounding)
      : graph_(std::move(graph)),
        make_rounding_(std::move(make_rounding)),
        rounding_(make_rounding_(with_integer_magnitudes(graph_))) {}

  std::vector<Item> run(std::span<const Item> items) override {
    std::vector<Item> results = rounding_->run(items);
    for (std::size_t i = 0; i < items.size(); ++i) {
      const bool is_exact = std::ranges::none_of(items[i], has_large_integers) &&
                            std::ranges::all_of(results[i].back().values<float>(),
                                                [](float x) { return x <= kMaxSafeInteger; });
      results[i].pop_back();
      if (!is_exact) {
        results[i] = exact().run(items.subspan(i, 1))[0];
      }
    }
    return results;
  }

  int concurrency() const override { return rounding_->concurrency(); }

 private:
  /// The fallback for exact integers. Built on first use, since most models never need it.
  Backend& exact() {
    const std::scoped_lock lock(mutex_);
    if (!exact_) {
      exact_ = partition_at_integers(graph_, make_rounding_);
    }
    return *exact_;
  }

  Graph graph_;
  MakeBackend make_rounding_;
  std::unique_ptr<Backend> rounding_;
  std::mutex mutex_;
  std::unique_ptr<Backend> exact_;
};

}  // namespace

std::unique_ptr<Backend> make_exact_integer_backend(const Graph& graph, MakeBackend make_rounding) {
  const auto any_node = [&](auto test) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return test(graph, node); });
  };
  if (!any_node(touches_integers)) {
    return make_rounding(graph);
  }
  if (any_node(always_has_large_integers)) {
    return partition_at_integers(graph, make_rounding);
  }
  return std::make_unique<ExactIntegerBackend>(graph, std::move(make_rounding));
}

}  // namespace framejet
