#include "tools/layer_cost.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/dispatch.hpp"
#include "compiler/plan/precisions.hpp"
#include "cuda/memory.hpp"

namespace framejet {
namespace {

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

std::string with_epilogue(const std::string& operation, const Expression& epilogue) {
  const std::string fused = spell_out(epilogue);
  return fused.empty() ? operation : operation + " + " + fused;
}

/// The bytes that a step reads and writes if it touches each element once.
std::int64_t min_traffic_bytes(const Plan& plan, const Step& step, int batch) {
  const Node& node = plan.graph.nodes[step.node];
  const bool is_conv = std::holds_alternative<op::Conv>(node.op);
  const auto looks_up = [&](std::size_t i) {
    return holds_any<op::SampleSum>(node.op) ? i % 3 == 1
                                             : i == 0 && holds_any<op::Gather, op::Sample>(node.op);
  };
  std::vector<ValueId> values = node.inputs;
  values.insert(values.end(), node.outputs.begin(), node.outputs.end());

  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Layout& layout = plan.placements[values[i]].layout;
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      count *= layout.strides[axis] == 0 ? 1 : layout.shape[axis];
    }
    if (looks_up(i)) {
      count = std::min(count, element_count(plan.graph.shape(node.outputs[0])));
    }
    const DataType element = is_conv && i == 1 ? operand_element(step.precision) : layout.element;
    bytes += count * size_bytes(element) * (plan.graph.constant(values[i]) != nullptr ? 1 : batch);
  }
  return bytes;
}

/// Times large copies, and counts both the bytes read and the bytes written.
double measure_bytes_per_ms(cuda::Stream& stream) {
  // Far larger than any L2 cache.
  const auto bytes = static_cast<std::size_t>(
      std::min<std::int64_t>(256 << 20, stream.gpu()->free_memory_bytes() / 4));
  const cuda::DeviceBuffer memory(stream.gpu(), 2 * bytes);
  std::vector<cuda::Event> events;
  for (int i = 0; i < 5; ++i) {
    stream.copy(memory.data(), memory.data() + bytes, bytes);
    stream.record(events.emplace_back(stream.gpu(), cuda::Event::Kind::kTimed));
  }
  return 2.0 * bytes * (events.size() - 1) / events.back().ms_since(events.front());
}

int multiply_adds_per_clock(const cuda::Architecture& architecture, Precision precision) {
  if (precision == Precision::kFp32 || (precision == Precision::kTf32 && !architecture.has_tf32)) {
    return architecture.fp32_rate;
  }
  const int fp16 = architecture.fp16_rate;
  return precision == Precision::kInt8 ? 2 * fp16
                                       : (precision == Precision::kFp16 ? fp16 : fp16 / 2);
}

}  // namespace

std::string describe_operation(const Op& any) {
  return std::visit(
      Overloaded{
          [](const op::Conv& op) {
            const std::string groups = op.groups > 1 ? fmt::format(" in {} groups", op.groups) : "";
            return with_epilogue("Conv " + spell_out(op.window) + groups, op.epilogue);
          },
          [](const op::Normalize& op) { return with_epilogue("Normalize", op.epilogue); },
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
  const Shape& result = graph.shape(node.outputs[0]);
  const std::int64_t results = element_count(result);
  if (std::holds_alternative<op::Conv>(node.op)) {
    const Shape& weights = graph.shape(node.inputs[1]);
    return results * (element_count(weights) / weights[0]);
  }
  if (std::holds_alternative<op::Attention>(node.op)) {
    const Shape& keys = graph.shape(node.inputs[1]);
    return results / result.back() * keys.end()[-2] * (keys.back() + result.back());
  }
  return std::holds_alternative<op::MatMul>(node.op) ? results * graph.shape(node.inputs[0]).back()
                                                     : 0;
}

std::vector<double> roofline_ms(const Plan& plan, int batch, cuda::Stream& stream) {
  const cuda::GpuInfo& gpu = stream.gpu()->info();
  const double bytes_per_ms = measure_bytes_per_ms(stream);
  std::vector<double> roofline;
  for (const Step& step : plan.steps) {
    const double peak_per_ms = 1.0 * gpu.clock_khz * gpu.multiprocessors *
                               multiply_adds_per_clock(gpu.traits(), step.precision);
    const double products = 1.0 * batch * multiply_adds(plan.graph, plan.graph.nodes[step.node]);
    roofline.push_back(
        std::max(min_traffic_bytes(plan, step, batch) / bytes_per_ms, products / peak_per_ms));
  }
  return roofline;
}

}  // namespace framejet
