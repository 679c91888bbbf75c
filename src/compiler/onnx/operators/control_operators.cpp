// If, Loop and Scan. The IR has no control flow, so branches are inlined and loops are unrolled.

#include <algorithm>
#include <limits>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

Outputs inputs_between(const Call& call, int first, int last) {
  Outputs values;
  for (int i = first; i < last; ++i) {
    values.push_back(call.any_input(i));
  }
  return values;
}

bool is_true(Call& call, ValueId condition) {
  if (!call.is_constant(condition)) {
    throw ModelError("how often it runs depends on the data, and must be constant");
  }
  return call.graph().constant(condition)->cast(DataType::kBool).reshaped({}).values<bool>()[0];
}

/// Empties `x` unless `is_wanted`, for an If with an empty branch (TorchScript's "no boxes" guard).
ValueId ragged_or_empty(Call& call, ValueId is_wanted, ValueId x) {
  Ragged ragged = *call.ragged(x);
  ragged.count = call.apply(kSelect, {is_wanted, ragged.count, 0.0});
  return call.mark(x, ragged);
}

ValueId either(Call& call, ValueId condition, ValueId yes, ValueId no) {
  const auto stands_in_for = [&](ValueId empty, ValueId x) {
    const std::optional<Ragged> ragged = call.ragged(x);
    Shape without_rows = call.shape(x);
    if (ragged) {
      without_rows[ragged->axis] = 0;
    }
    return ragged && call.shape(empty) == without_rows;
  };
  if (call.is_sequence(yes) || call.is_sequence(no)) {
    throw ModelError("its condition depends on the data, so its branches must give tensors");
  }
  if (stands_in_for(no, yes)) {
    return ragged_or_empty(call, condition, yes);
  }
  if (stands_in_for(yes, no)) {
    return ragged_or_empty(call, call.apply(kNot, {condition}), no);
  }
  if (call.shape(yes) != call.shape(no) || call.ragged(yes) || call.ragged(no)) {
    throw ModelError(
        "its condition depends on the data, so its branches must give one fixed shape");
  }
  return call.apply(kSelect, {condition, yes, no});
}

Outputs branch(Call& call) {
  const File& then_body = call.subgraph("then_branch");
  const File& else_body = call.subgraph("else_branch");
  const ValueId condition = call.reshape(call.input(0), {});
  if (call.is_constant(condition)) {
    return call.run(is_true(call, condition) ? then_body : else_body, {});
  }
  Outputs outputs = call.run(then_body, {});
  const Outputs others = call.run(else_body, {});
  outputs.resize(std::min(outputs.size(), others.size()));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = either(call, condition, outputs[i], others[i]);
  }
  return outputs;
}

/// A loop's carried values, and the scan outputs that each iteration appends to.
struct LoopValues {
  Outputs state;
  std::vector<Outputs> added;

  LoopValues(Outputs first, const File& body) : state(std::move(first)) {
    if (body.outputs.size() < state.size()) {
      throw ModelError("its body has {} outputs for {} states", body.outputs.size(), state.size());
    }
    added.resize(body.outputs.size() - state.size());
  }

  void take(const Outputs& outputs) {
    std::copy_n(outputs.begin(), state.size(), state.begin());
    for (std::size_t i = 0; i < added.size(); ++i) {
      added[i].push_back(outputs[state.size() + i]);
    }
  }
};

ValueId stack_iterations(Call& call, const Outputs& parts, std::int64_t axis) {
  if (parts.empty()) {
    throw ModelError("it never runs, so what it collects has no shape");
  }
  return call.stack(parts, resolve_axis(axis, call.rank(parts[0]) + 1));
}

Outputs loop(Call& call) {
  const File& body = call.subgraph("body");
  const std::int64_t limit =
      call.has_input(0) ? call.constant_number<std::int64_t>(0) : std::numeric_limits<int>::max();
  Outputs first = inputs_between(call, 2, call.input_count());
  first.insert(first.begin(), call.has_input(1) ? call.input(1) : call.scalar(1, DataType::kBool));
  LoopValues carried(first, body);
  for (std::int64_t i = 0; i < limit && (!call.has_input(1) || is_true(call, carried.state[0]));
       ++i) {
    Outputs inputs = carried.state;
    inputs.insert(inputs.begin(), call.scalar(static_cast<double>(i), DataType::kInt64));
    carried.take(call.run(body, inputs));
  }
  Outputs outputs(carried.state.begin() + 1, carried.state.end());
  for (const Outputs& parts : carried.added) {
    outputs.push_back(stack_iterations(call, parts, 0));
  }
  return outputs;
}

/// Entry `index` of an integer list attribute, or 0 if that entry is absent.
std::int64_t listed_number(Call& call, std::string_view name, std::size_t index) {
  const Integers list = call.find<Integers>(name).value_or(Integers{});
  return index < list.size() ? list[index] : 0;
}

Outputs scan_values(Call& call, const Outputs& values) {
  const File& body = call.subgraph("body");
  const std::int64_t count = call.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(values)) {
    throw ModelError("it cannot scan {} of {} inputs", count, values.size());
  }
  Outputs scanned(values.end() - count, values.end());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    const int axis = resolve_axis(listed_number(call, "scan_input_axes", i), call.rank(scanned[i]));
    const char* directions = call.opset() < 9 ? "directions" : "scan_input_directions";
    const ValueId x = call.move_axis(scanned[i], axis, 0);
    scanned[i] = listed_number(call, directions, i) != 0 ? call.flip(x, 0) : x;
  }

  LoopValues carried({values.begin(), values.end() - count}, body);
  for (std::int64_t iteration = 0; iteration < call.shape(scanned[0])[0]; ++iteration) {
    Outputs inputs = carried.state;
    for (const ValueId x : scanned) {
      inputs.push_back(call.at(x, 0, iteration));
    }
    carried.take(call.run(body, inputs));
  }
  Outputs outputs = carried.state;
  for (std::size_t i = 0; i < carried.added.size(); ++i) {
    if (listed_number(call, "scan_output_directions", i) != 0) {
      std::ranges::reverse(carried.added[i]);
    }
    outputs.push_back(
        stack_iterations(call, carried.added[i], listed_number(call, "scan_output_axes", i)));
  }
  return outputs;
}

Outputs scan(Call& call) {
  if (call.opset() >= 9) {
    return scan_values(call, inputs_between(call, 0, call.input_count()));
  }
  // In opset 8, every input and output has a leading batch axis.
  if (call.has_input(0) || call.rank(call.input(1)) == 0) {
    throw ModelError("in opset 8 it must have a batch axis, and no 'sequence_lens'");
  }
  LoopValues items({}, call.subgraph("body"));
  for (std::int64_t item = 0; item < call.shape(call.input(1))[0]; ++item) {
    Outputs values = inputs_between(call, 1, call.input_count());
    for (ValueId& value : values) {
      value = call.at(value, 0, item);
    }
    items.take(scan_values(call, values));
  }
  Outputs outputs;
  for (const Outputs& parts : items.added) {
    outputs.push_back(stack_iterations(call, parts, 0));
  }
  return outputs;
}

Outputs map_sequence(Call& call) {
  const File& body = call.subgraph("body");
  const std::size_t length = call.sequence(0).size();
  LoopValues carried({}, body);
  for (std::size_t iteration = 0; iteration < length; ++iteration) {
    Outputs inputs = inputs_between(call, 0, call.input_count());
    for (int i = 0; i < call.input_count(); ++i) {
      if (call.is_sequence(inputs[i]) && call.sequence(i).size() != length) {
        throw ModelError("its sequences differ in length");
      }
      inputs[i] = call.is_sequence(inputs[i]) ? call.sequence(i)[iteration] : inputs[i];
    }
    carried.take(call.run(body, inputs));
  }
  Outputs outputs;
  for (const Outputs& parts : carried.added) {
    outputs.push_back(call.make_sequence(parts));
  }
  return outputs;
}

constexpr Operator kControlOperators[] = {
    {"If", branch},
    {"Loop", loop},
    {"Scan", scan},
    {"SequenceMap", map_sequence},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace framejet::onnx
