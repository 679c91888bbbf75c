#include "compiler/onnx/budget.hpp"

#include <algorithm>

namespace framejet::onnx {
namespace {

/// Estimates the work of evaluating one output element.
double terms_per_element(const Op& op, std::span<const TensorType> inputs) {
  if (holds_any<op::MatMul>(op)) {
    return inputs[0].shape.back();
  }
  if (holds_any<op::Conv>(op)) {
    return element_count({inputs[1].shape.begin() + 1, inputs[1].shape.end()});
  }
  if (const auto* pool = std::get_if<op::Pool>(&op)) {
    return 16.0 * pool->window.size[0] * pool->window.size[1];  // 16: pooling is not vectorised.
  }
  return holds_any<op::Nms>(op) ? 64.0 * inputs[1].shape[2] : 1;
}

}  // namespace

void Budget::spend_ops(std::int64_t ops) {
  constexpr std::int64_t kMaxOps = 1 << 19;
  ops_ += ops;
  if (ops_ > kMaxOps) {
    throw OverBudget("with its loops and functions written out, it is past the limit of {} steps",
                     kMaxOps);
  }
}

void Budget::spend_on(const Graph& graph, const Op& op, std::span<const ValueId> operands) {
  spend_ops(1 + std::ssize(operands) / 4);
  if (const auto* resize = std::get_if<op::Resize>(&op)) {
    for (const op::Resize::Axis& table : resize->axes) {
      spend_bytes(8.0 * table.sources.size());
    }
  }
  if (holds_any<op::Reshape>(op) || !are_constant(graph, operands)) {
    return;
  }
  const std::vector<TensorType> types = types_of(graph, operands);
  double read = 0;
  for (const ValueId operand : operands) {
    read += graph.constant(operand)->size();
  }
  const TensorType result = infer_types(op, types)[0];
  const double count = element_count(result.shape);
  // Compute time is charged as the bytes that could be written in the same time.
  const double work =
      holds_any<op::Slice>(op) ? 0 : std::max(read / 4, count * terms_per_element(op, types) / 32);
  spend_bytes(std::max(count * size_bytes(result.element), work));
}

void Budget::allow_for(const Tensor& weights) { allowed_bytes_ += 32.0 * weights.size(); }

void Budget::spend_bytes(double bytes) {
  bytes_ += bytes;
  if (bytes_ > allowed_bytes_) {
    throw OverBudget("its computed constants are past the limit of {:.0f} bytes", allowed_bytes_);
  }
}

}  // namespace framejet::onnx
