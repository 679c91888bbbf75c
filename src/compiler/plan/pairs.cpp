#include "compiler/plan/pairs.hpp"

#include <algorithm>

#include "compiler/quant/scales.hpp"

namespace framejet {
namespace {

bool is_pointwise(const Op& op) {
  const auto* conv = std::get_if<op::Conv>(&op);
  return conv != nullptr && conv->groups == 1 && conv->window == op::Window{};
}

bool is_view_of_all(const Placement& read, const Placement& written) {
  return read.offset == written.offset &&
         element_count(read.layout.shape) == element_count(written.layout.shape);
}

/// The norm usually reads a view of the result, in which the channels come last.
bool normalizes_channels(const op::Normalize& norm, const Placement& read,
                         const Placement& written) {
  return is_view_of_all(read, written) && read.layout.strides[norm.axis] == 1 &&
         read.layout.shape[norm.axis] == written.layout.shape[1];
}

}  // namespace

bool can_fuse_pair(const Plan& plan, const Step& first, const Step& second) {
  const Node& writer = plan.graph.nodes[first.node];
  const Node& reader = plan.graph.nodes[second.node];
  const Placement& between = plan.placements[writer.outputs[0]];
  const auto lies_there = [&](ValueId input) {
    return plan.placements[input].buffer == between.buffer;
  };
  if (plan.buffers[between.buffer].is_port || !lies_there(reader.inputs[0]) ||
      std::ranges::count_if(reader.inputs, lies_there) > 1) {
    return false;
  }
  const Placement& read = plan.placements[reader.inputs[0]];
  if (holds_any<op::Elementwise>(writer.op)) {
    return is_pointwise(reader.op) && is_view_of_all(read, between) &&
           between.layout.element == DataType::kFloat16;
  }
  if (holds_any<op::Attention>(writer.op)) {
    return reader.inputs[0] == writer.outputs[0] && as_quantize(plan.graph, reader) &&
           plan.placements[reader.outputs[0]].layout.element == DataType::kInt8;
  }
  const auto* conv = std::get_if<op::Conv>(&writer.op);
  if (conv == nullptr) {
    return false;
  }
  if (const auto* norm = std::get_if<op::Normalize>(&reader.op)) {
    return normalizes_channels(*norm, read, between);
  }
  if (reader.inputs[0] != writer.outputs[0]) {
    return false;
  }
  if (const auto* reduce = std::get_if<op::Reduce>(&reader.op)) {
    return conv->groups == between.layout.shape[1] && reduce->kind == op::Reduce::Kind::kMean &&
           reduce->axes == std::vector{2, 3};
  }
  if (const auto* pool = std::get_if<op::Pool>(&reader.op)) {
    return conv->groups == 1 && pool->kind == op::Pool::Kind::kMax &&
           plan.graph.shape(writer.inputs[0])[1] <= 32;
  }
  // Registers must hold the channels in between, or else the outputs.
  const std::int64_t channels = between.layout.shape[1];
  return is_pointwise(reader.op) && conv->groups == 1 &&
         between.layout.element != DataType::kFloat32 &&
         (channels <= 256 || (channels <= 512 && plan.graph.shape(reader.outputs[0])[1] <= 128));
}

}  // namespace framejet
