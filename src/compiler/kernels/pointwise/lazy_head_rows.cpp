#include "compiler/kernels/pointwise/lazy_head_rows.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/dispatch.hpp"
#include "compiler/kernels/codegen/writer.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

/// The input's axis `i` is at `starts[i] + strides[i] * index[axes[i]]`.
struct Remapping {
  std::vector<int> axes;
  Shape starts;
  Shape strides;
};

Remapping broadcasting(const Shape& input, std::size_t rank) {
  Remapping remapping{std::vector<int>(input.size()), Shape(input.size()), input};
  std::iota(remapping.axes.begin(), remapping.axes.end(), static_cast<int>(rank - input.size()));
  std::ranges::transform(input, remapping.strides.begin(), [](auto extent) { return extent > 1; });
  return input.empty() ? Remapping{{0}, {0}, {0}} : remapping;
}

/// Generates a C++ type for each tensor of a detector's head: see lazy_values.cuh.
class LazyTypes {
 public:
  LazyTypes(const HeadLayers& head, TacticWriter& writer) : head_(head), writer_(writer) {}

  /// Tensors are numbered in visiting order, so identical heads share a kernel.
  std::string name_of(ValueId value) {
    const auto [entry, is_new] = names_.try_emplace(value, fmt::format("Value{}", names_.size()));
    const std::string& name = entry->second;
    if (!is_new) {
      return name;
    }
    if (const auto found = head_.producers.find(value); found != head_.producers.end()) {
      const Node& node = *found->second;
      writer_.type(name, std::visit([&](const auto& op) { return spell(op, node); }, node.op));
    } else {
      writer_.tensor(name, head_.place(value));
    }
    return name;
  }

 private:
  const Shape& shape(ValueId value) const { return head_.graph.shape(value); }
  std::size_t rank_of(const Node& node) const { return shape(node.outputs[0]).size(); }
  Remapping unchanged(const Node& node) const {
    return broadcasting(shape(node.inputs[0]), rank_of(node));
  }

  std::string remapped(ValueId input, const Node& node, const Remapping& how) {
    return fmt::format("Remapped<{}, {}, Ints<{}>, Ints<{}>, Ints<{}>>", name_of(input),
                       rank_of(node), fmt::join(how.axes, ", "), fmt::join(how.starts, ", "),
                       fmt::join(how.strides, ", "));
  }

  std::string spell(const op::Elementwise& op, const Node& node) {
    int arity = 0;
    for (const Instruction& instruction : op.expression) {
      if (instruction.function == Function::kInput) {
        arity = std::max(arity, instruction.operands[0] + 1);
      }
    }
    std::string inputs;
    for (const ValueId input : std::span(node.inputs).first(arity)) {
      inputs += ", " + remapped(input, node, broadcasting(shape(input), rank_of(node)));
    }
    const std::string fused = "Fused" + names_.at(node.outputs[0]);
    writer_.begin_struct(fused);
    writer_.expression(op.expression, {}, 0, {});
    writer_.end_struct();
    return fmt::format("Computed<{}, {}{}>", fused, rank_of(node), inputs);
  }

  std::string spell(const op::SoftmaxMean& op, const Node& node) {
    const std::string input = name_of(node.inputs[0]);
    return fmt::format("SoftmaxMeanOf<{}, {}, {}, {}>", input, name_of(node.inputs[1]), op.axis,
                       shape(node.inputs[0])[op.axis]);
  }

  std::string spell(const op::Concat& op, const Node& node) {
    std::string joined;
    std::int64_t border = 0;
    for (const ValueId part : node.inputs) {
      joined = joined.empty()
                   ? name_of(part)
                   : fmt::format("Joined<{}, {}, {}, {}>", joined, name_of(part), op.axis, border);
      border += shape(part)[op.axis];
    }
    return joined;
  }

  std::string spell(const op::Reshape& op, const Node& node) {
    return fmt::format("Reshaped<{}, Ints<{}>, Ints<{}>>", name_of(node.inputs[0]),
                       fmt::join(shape(node.inputs[0]), ", "), fmt::join(op.shape, ", "));
  }

  std::string spell(const op::Transpose& op, const Node& node) {
    Remapping how = unchanged(node);
    for (int axis = 0; axis < std::ssize(op.order); ++axis) {
      how.axes[op.order[axis]] = axis;
    }
    return remapped(node.inputs[0], node, how);
  }

  std::string spell(const op::Slice& op, const Node& node) {
    Remapping how = unchanged(node);
    how.starts[op.axis] = op.start;
    how.strides[op.axis] = op.count > 1 ? op.step : 0;
    return remapped(node.inputs[0], node, how);
  }

  std::string spell(const op::Expand& /*op*/, const Node& node) {
    return remapped(node.inputs[0], node, unchanged(node));
  }

  template <typename Other>
  static std::string spell(const Other& /*op*/, const Node& node) {
    throw Error("'{}' cannot be computed element by element", node.name);
  }

  const HeadLayers& head_;
  TacticWriter& writer_;
  std::map<ValueId, std::string> names_;
};

/// Bounds the kernel's code size: a lazy value is inlined, and so compiled, at each of its uses.
bool fits_one_kernel(const HeadLayers& head) {
  constexpr std::int64_t kMaxLoads = 1024;
  std::map<ValueId, std::int64_t> loads;
  std::set<ValueId> in_memory{head.output};
  for (const Node& node : head.graph.nodes) {
    if (!head.producers.contains(node.outputs[0])) {
      continue;
    }
    std::int64_t count = 0;
    for (const ValueId input : node.inputs) {
      if (!head.producers.contains(input)) {
        in_memory.insert(input);
      }
      count += loads.try_emplace(input, 1).first->second;
    }
    if (const auto* mean = std::get_if<op::SoftmaxMean>(&node.op)) {
      count *= head.graph.shape(node.inputs[0])[mean->axis];
    }
    if (count > kMaxLoads) {
      return false;
    }
    loads[node.outputs[0]] = count;
  }
  return in_memory.size() <= KernelArguments::kSlots;
}

}  // namespace

bool can_compute_lazily(const Graph& graph, const Node& node) {
  constexpr std::int64_t kMaxInRegisters = 64;
  if (const auto* mean = std::get_if<op::SoftmaxMean>(&node.op)) {
    return graph.shape(node.inputs[0])[mean->axis] <= kMaxInRegisters;
  }
  if (holds_any<op::Reshape>(node.op) && graph.shape(node.inputs[0]).empty()) {
    return false;
  }
  return !graph.shape(node.outputs[0]).empty() &&
         holds_any<op::Elementwise, op::Concat, op::Reshape, op::Transpose, op::Slice, op::Expand>(
             node.op);
}

std::optional<Tactic> lazy_head_rows_tactic(const HeadLayers& head) {
  if (!fits_one_kernel(head)) {
    return std::nullopt;
  }
  const Shape& shape = head.graph.shape(head.output);
  TacticWriter writer("lazy_head_rows", "", 128);
  writer.tactic().prelude = "#include \"compiler/kernels/pointwise/lazy_values.cuh\"\n";
  writer.tactic().work_per_item = divide_up(shape[head.row_axis], 32);
  writer.type("Lazy", LazyTypes(head, writer).name_of(head.output));
  writer.tensor("Output", head.place(head.output));
  writer.integer("kRowAxis", head.row_axis);
  writer.integer("kColumnAxis", head.column_axis);
  writer.integer("kRows", shape[head.row_axis]);
  writer.integer("kColumns", shape[head.column_axis]);
  return writer.tactic();
}

}  // namespace framejet
