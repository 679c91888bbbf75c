#include "core/dispatch.hpp"
#include "framejet/error.hpp"
#include "framejet/measure.hpp"
#include "model/model.hpp"
#include "passes/plan.hpp"
#include "pipeline/device_detectors.hpp"

namespace framejet {
namespace {

/// The functions that it applies, in order.
std::string spell_out(const Expression& expression) {
  std::string text;
  for (const Instruction& instruction : expression) {
    if (operand_count(instruction.function) > 0) {
      text += fmt::format("{}{}", text.empty() ? "" : " + ", name_of(instruction.function));
    }
  }
  return text;
}

std::string spell_out(const op::Window& window) {
  const std::string size = fmt::format("{}x{}", window.size[0], window.size[1]);
  return window.stride == op::Window{}.stride
             ? size
             : fmt::format("{} stride {}x{}", size, window.stride[0], window.stride[1]);
}

std::string spell_out(const Op& any) {
  return std::visit(Overloaded{
                        [](const op::Conv& op) {
                          const std::string fused = spell_out(op.epilogue);
                          return "Conv " + spell_out(op.window) +
                                 (op.groups > 1 ? fmt::format(" in {} groups", op.groups) : "") +
                                 (fused.empty() ? "" : " + " + fused);
                        },
                        [](const op::Pool& op) { return "Pool " + spell_out(op.window); },
                        [](const op::Elementwise& op) {
                          const std::string functions = spell_out(op.expression);
                          return functions.empty() ? std::string("Copy") : functions;
                        },
                        [&](const auto&) { return std::string(name_of(any)); },
                    },
                    any);
}

std::int64_t multiply_adds(const Graph& graph, const Node& node) {
  const std::int64_t results = element_count(graph.shape(node.outputs[0]));
  if (std::holds_alternative<op::Conv>(node.op)) {
    const Shape& weights = graph.shape(node.inputs[1]);
    return results * (element_count(weights) / weights[0]);
  }
  return std::holds_alternative<op::MatMul>(node.op) ? results * graph.shape(node.inputs[0]).back()
                                                     : 0;
}

std::string format_or_reason(const ModelDescription& description) {
  try {
    return std::string(recognise_format(description));
  } catch (const Error& error) {
    return fmt::format("not settled: {}", error.what());
  }
}

}  // namespace

Inspection inspect(const std::string& model, const EngineOptions& options) {
  Model loaded = open_model(model, options);
  const ModelDescription description = describe_model(loaded);
  Inspection inspection{.inputs = description.inputs,
                        .outputs = description.outputs,
                        .format = format_or_reason(description),
                        .imported_nodes = static_cast<int>(loaded.graph.nodes.size())};
  for (const Value& value : loaded.graph.values) {
    inspection.parameters += value.constant ? value.constant->size() : 0;
  }

  PlanOptions planning = plan_options(cuda_options(loaded, 1));
  planning.native_ports = true;
  const Plan plan = make_plan(std::move(loaded.graph), planning);
  for (const Step& step : plan.steps) {
    const Node& node = plan.graph.nodes[step.node];
    const Layout& output = plan.placements[node.outputs[0]].layout;
    inspection.layers.push_back({node.name,
                                 spell_out(node.op),
                                 {output.element, output.shape},
                                 plan.offset_bytes(node.outputs[0], 1),
                                 multiply_adds(plan.graph, node)});
  }
  inspection.arena_bytes = plan.arena_bytes;
  for (const Buffer& buffer : plan.buffers) {
    inspection.unshared_bytes += buffer.bytes;
  }
  return inspection;
}

}  // namespace framejet
