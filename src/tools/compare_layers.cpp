#include "tools/compare_layers.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dispatch.hpp"
#include "base/timing/progress.hpp"
#include "compiler/ir/live_tensors.hpp"
#include "compiler/ir/reference.hpp"
#include "tools/layer_cost.hpp"

namespace framejet {
namespace {

/// The L2 norm of the difference, divided by that of `expected`. Infinities and NaN on which both
/// tensors agree are skipped; any other makes the error infinite.
double relative_error(const Tensor& found, const Tensor& expected) {
  const Tensor a = found.cast(DataType::kFloat32);
  const Tensor b = expected.cast(DataType::kFloat32);
  const std::span<const float> xs = a.values<float>();
  const std::span<const float> ys = b.values<float>();
  double differences = 0;
  double squares = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const double x = xs[i];
    const double y = ys[i];
    if (std::isfinite(x) && std::isfinite(y)) {
      differences += (x - y) * (x - y);
      squares += y * y;
    } else if (x != y && !(std::isnan(x) && std::isnan(y))) {
      return INFINITY;
    }
  }
  return differences == 0 ? 0 : std::sqrt(differences / squares);
}

double largest_finite(const Tensor& tensor) {
  const Tensor floats = tensor.cast(DataType::kFloat32);
  float largest = 0;
  for (const float x : floats.values<float>()) {
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  }
  return largest;
}

/// The operator with its fused quantisation removed.
Op without_quantization(Op any) {
  const auto strip = [](Expression& expression) {
    for (Instruction& instruction : expression) {
      if (instruction.function == Function::kQuantize) {
        instruction = {Function::kCast, DataType::kFloat32, {instruction.operands[0]}};
      }
    }
  };
  std::visit(Overloaded{
                 [&](op::Elementwise& op) { strip(op.expression); },
                 [&](op::Conv& op) { strip(op.epilogue); },
                 [&](op::Normalize& op) { strip(op.epilogue); },
                 [](auto&) {},
             },
             any);
  return any;
}

/// `exact` is the reference's result on the device's inputs; `expected` is its result on its own.
void compare_step(const Item& found, const Item& exact, Item& expected, Check::Layer& layer) {
  for (std::size_t i = 0; i < found.size(); ++i) {
    const double own_error = relative_error(found[i], exact[i]);
    // Rounding may change a TopK's order or a comparison, after which every later layer would
    // differ without being wrong. So the reference adopts integer results that were right for their
    // inputs.
    if (!is_float(found[i].element()) && own_error == 0) {
      expected[i] = found[i];
    }
    layer.own_error = std::max(layer.own_error, own_error);
    layer.error = std::max(layer.error, relative_error(found[i], expected[i]));
    layer.largest = std::max(layer.largest, largest_finite(expected[i]));
  }
}

void compare_item(const Plan& plan, Tracer& tracer, const Item& item,
                  std::span<Check::Layer> layers, const std::function<void()>& count_step) {
  const Item inputs = conform_inputs(plan.graph, item);
  LiveTensors on_device(plan.graph, inputs);
  LiveTensors by_reference(plan.graph, inputs);
  const bool is_int8 = std::ranges::count(plan.steps, Precision::kInt8, &Step::precision) > 0;
  tracer.start(inputs);
  int step = 0;
  for (int index = 0; step < std::ssize(plan.steps); ++index) {
    const Node& node = plan.graph.nodes[index];
    const Item operands = on_device.take_operands(node);
    Item expected = reference::evaluate(is_int8 ? without_quantization(node.op) : node.op,
                                        by_reference.take_operands(node));
    Item found = reference::evaluate(node.op, operands);
    if (plan.steps[step].node == index) {
      const Item exact = std::exchange(found, tracer.run_step(step, operands));
      compare_step(found, exact, expected, layers[step++]);
      count_step();
    }
    on_device.keep_results(node, found);
    by_reference.keep_results(node, expected);
  }
}

}  // namespace

std::vector<Check::Layer> compare_layers(const Plan& plan, Tracer& tracer,
                                         std::span<const Item> items) {
  std::vector<Check::Layer> layers;
  for (const Step& step : plan.steps) {
    const Node& node = plan.graph.nodes[step.node];
    layers.push_back(
        {node.name, describe_operation(node.op), plan.placements[node.outputs[0]].layout.element});
  }
  ProgressBar bar("comparing layers");
  double done = 0;
  for (const Item& item : items) {
    compare_item(plan, tracer, item, layers, [&] {
      bar.update(++done / static_cast<double>(items.size() * layers.size()), "");
    });
  }
  return layers;
}

}  // namespace framejet
