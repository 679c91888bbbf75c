// RNN, GRU and LSTM, unrolled over time.

#include <algorithm>

#include "base/text/strings.hpp"
#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;

/// An activation is represented as an elementwise ONNX node.
using Activation = FileNode;

/// Every direction's activations. Those with parameters take the next activation_alpha and _beta.
std::vector<Activation> read_activations(Call& call, const Texts& defaults, int directions) {
  constexpr std::pair<std::string_view, int> kParameterCounts[] = {
      {"Relu", 0},     {"Tanh", 0},        {"Sigmoid", 0},         {"Softsign", 0},
      {"Softplus", 0}, {"LeakyRelu", 1},   {"ThresholdedRelu", 1}, {"Elu", 1},
      {"Affine", 2},   {"HardSigmoid", 2}, {"ScaledTanh", 2}};
  Texts names = call.find<Texts>("activations").value_or(Texts{});
  for (int i = 0; i < directions && !call.find<Texts>("activations"); ++i) {
    names.insert(names.end(), defaults.begin(), defaults.end());
  }
  if (names.size() < directions * defaults.size()) {
    throw ModelError("it has {} activations, not {}", names.size(), directions * defaults.size());
  }
  names.resize(directions * defaults.size());
  using Floats = std::vector<float>;
  Floats parameters[] = {call.find<Floats>("activation_alpha").value_or(Floats{}),
                         call.find<Floats>("activation_beta").value_or(Floats{})};
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const auto* known = std::ranges::find(kParameterCounts, ascii_lower(name),
                                          [](const auto& row) { return ascii_lower(row.first); });
    if (known == std::end(kParameterCounts)) {
      throw ModelError("its activation '{}' is not supported", name);
    }
    Activation& activation = activations.emplace_back(Activation{name, std::string(known->first)});
    for (int i = 0; i < known->second && !parameters[i].empty(); ++i) {
      activation.attributes[i == 0 ? "alpha" : "beta"] = parameters[i].front();
      parameters[i].erase(parameters[i].begin());
    }
  }
  return activations;
}

/// One direction of a recurrent layer. The gates' weights and biases are concatenated by rows.
class Cell {
 public:
  Cell(Call& call, int direction, std::span<const Activation> activations)
      : call_(call),
        direction_(direction),
        activations_(activations),
        size_(call.shape(call.input(2))[2]) {}

  Call& call() const { return call_; }
  std::int64_t size() const { return size_; }

  /// The forward or reverse direction's slice of input `index`.
  ValueId own(int index) const { return call_.at(call_.input(index), 0, direction_); }
  /// The recurrent weights of `count` gates from `first` on, transposed for `state * weights`.
  ValueId recurrence(int first, int count) const {
    return call_.transpose(call_.slice(own(2), {0, first * size_, count * size_}), {1, 0});
  }
  /// The input bias (part 0) or the recurrent bias (part 1).
  ValueId bias(int part) const {
    const std::int64_t count = call_.shape(call_.input(2))[1];
    return call_.has_input(3) ? call_.at(call_.reshape(own(3), {2, count}), 0, part)
                              : call_.filled({DataType::kFloat32, {count}}, 0);
  }
  ValueId gates(ValueId x, int first, int count = 1) const {
    return call_.slice(x, {call_.rank(x) - 1, first * size_, count * size_});
  }

  ValueId activate(int index, ValueId x) const {
    const Activation& activation = activations_[index];
    Call inner = call_.nested(activation, {x});
    if (activation.type == "Affine") {
      const ValueId scaled = call_.apply(kMul, {x, inner.real("alpha", 1)});
      return call_.apply(kAdd, {scaled, inner.real("beta", 0)});
    }
    if (activation.type == "ScaledTanh") {
      const ValueId scaled = call_.apply(kMul, {x, inner.real("beta", 1)});
      return call_.apply(kMul, {call_.apply(kTanh, {scaled}), inner.real("alpha", 1)});
    }
    const std::span rows = elementwise_operators();
    return std::ranges::find(rows, activation.type, &Operator::type)->lower(inner)[0];
  }

  ValueId clip_activate(int activation, ValueId sum) const {
    const std::optional<float> limit = call_.find<float>("clip");
    return activate(activation, limit ? call_.clip(sum, -double{*limit}, double{*limit}) : sum);
  }

 private:
  Call& call_;
  int direction_;
  std::span<const Activation> activations_;
  std::int64_t size_;
};

/// Maps one time step's projected input and the states to the next states, of which the first is
/// the output. It captures the weights, so that all time steps share them.
using TimeStep = std::function<Outputs(ValueId input, const Outputs& states)>;

TimeStep plain_step(const Cell& cell) {
  Call& call = cell.call();
  return [&, weights = cell.recurrence(0, 1)](ValueId input, const Outputs& states) {
    return Outputs{
        cell.clip_activate(0, call.apply(kAdd, {call.matmul(states[0], weights), input}))};
  };
}

TimeStep gru_step(const Cell& cell) {
  Call& call = cell.call();
  const bool resets_late = call.flag("linear_before_reset");
  const ValueId weights = cell.recurrence(0, resets_late ? 3 : 2);
  const ValueId new_weights = cell.recurrence(2, 1);
  const ValueId bias = cell.gates(cell.bias(1), 0, resets_late ? 3 : 2);
  const ValueId new_bias = cell.gates(cell.bias(1), 2);
  return [=, &call, &cell](ValueId input, const Outputs& states) {
    const ValueId state = states[0];
    const ValueId sums = call.apply(kAdd, {call.matmul(state, weights), bias});
    const auto gate = [&](int index) {
      return cell.clip_activate(
          0, call.apply(kAdd, {cell.gates(sums, index), cell.gates(input, index)}));
    };
    const ValueId recurrent =
        resets_late
            ? call.apply(kMul, {gate(1), cell.gates(sums, 2)})
            : call.apply(kAdd,
                         {call.matmul(call.apply(kMul, {gate(1), state}), new_weights), new_bias});
    const ValueId candidate =
        cell.clip_activate(1, call.apply(kAdd, {recurrent, cell.gates(input, 2)}));
    const ValueId kept = call.apply(kMul, {gate(0), call.apply(kSub, {state, candidate})});
    return Outputs{call.apply(kAdd, {candidate, kept})};
  };
}

TimeStep lstm_step(const Cell& cell) {
  enum Gate { kIn, kOut, kForget, kNew };
  Call& call = cell.call();
  const ValueId weights = cell.recurrence(0, 4);
  const bool is_coupled = call.flag("input_forget");
  return [=, &call, &cell](ValueId input, const Outputs& states) {
    const ValueId sums = call.apply(kAdd, {call.matmul(states[0], weights), input});
    const auto gate = [&](Gate index, ValueId memory) {
      ValueId sum = cell.gates(sums, index);
      if (call.has_input(7)) {
        sum = call.apply(kAdd, {sum, call.apply(kMul, {cell.gates(cell.own(7), index), memory})});
      }
      return cell.clip_activate(0, sum);
    };
    const ValueId in = gate(kIn, states[1]);
    const ValueId forget = is_coupled ? call.apply(kSub, {1.0, in}) : gate(kForget, states[1]);
    const ValueId added = call.apply(kMul, {in, cell.clip_activate(1, cell.gates(sums, kNew))});
    const ValueId memory = call.apply(kAdd, {call.apply(kMul, {forget, states[1]}), added});
    return Outputs{call.apply(kMul, {gate(kOut, memory), cell.activate(2, memory)}), memory};
  };
}

struct Recurrence {
  TimeStep (*make_step)(const Cell& cell);
  Texts activations;
  int gates = 1;
  int states = 1;
  bool adds_state_bias = false;  ///< The time step adds the recurrent bias itself.
};

/// A mask of the sequences that are longer than `time`, or nullopt if all of them are.
std::optional<ValueId> items_running(Call& call, std::int64_t time) {
  if (!call.has_input(4)) {
    return std::nullopt;
  }
  const ValueId running =
      call.apply(kLess, {static_cast<double>(time), call.along_axis(call.input(4), 0, 2)});
  const bool all_run =
      call.is_constant(running) &&
      std::ranges::count(call.graph().constant(running)->values<bool>(), false) == 0;
  return all_run ? std::nullopt : std::optional(running);
}

/// Returns the outputs [time, batch, size], followed by the final states.
Outputs run_direction(const Cell& cell, const Recurrence& kind, ValueId x, Outputs states,
                      bool is_reversed) {
  Call& call = cell.call();
  const ValueId bias =
      kind.adds_state_bias ? cell.bias(0) : call.apply(kAdd, {cell.bias(0), cell.bias(1)});
  const ValueId projected = call.linear(x, {cell.own(1), bias});
  const TimeStep step = kind.make_step(cell);
  const std::int64_t count = call.shape(x)[0];
  Outputs outputs;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t time = is_reversed ? count - 1 - i : i;
    Outputs next = step(call.at(projected, 0, time), states);
    outputs.push_back(next[0]);
    if (const std::optional<ValueId> running = items_running(call, time)) {
      outputs.back() = call.apply(kSelect, {*running, next[0], 0.0});
      for (std::size_t state = 0; state < next.size(); ++state) {
        next[state] = call.apply(kSelect, {*running, next[state], states[state]});
      }
    }
    states = next;
  }
  if (is_reversed) {
    std::ranges::reverse(outputs);
  }
  states.insert(states.begin(), call.stack(outputs, 0));
  return states;
}

Outputs recur(Call& call, const Recurrence& kind) {
  constexpr std::string_view kDirections[] = {"forward", "reverse", "bidirectional"};
  const int mode = call.word("direction", kDirections);
  const int directions = mode == 2 ? 2 : 1;
  const bool is_batch_first = call.flag("layout");
  const auto batch_second = [&](ValueId x) { return is_batch_first ? call.move_axis(x, 0, 1) : x; };
  const ValueId x = batch_second(call.input(0));
  const Shape weights = call.shape(call.input(2));
  if (call.rank(x) != 3 || weights.size() != 3 || call.rank(call.input(1)) != 3 ||
      weights !=
          Shape{directions, kind.gates * weights[2], call.integer("hidden_size", weights[2])}) {
    throw ModelError("weights of {} do not fit its input, directions or size", to_string(weights));
  }
  call.find<float>("clip");  // Marks the attribute as read, even with no time steps.
  const std::vector<Activation> activations = read_activations(call, kind.activations, directions);

  std::vector<Outputs> results(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    const Cell cell(call, direction,
                    std::span(activations).subspan(direction * kind.activations.size()));
    Outputs states;
    for (int index = 5; index < 5 + kind.states; ++index) {
      states.push_back(call.has_input(index)
                           ? call.at(batch_second(call.input(index)), 0, direction)
                           : call.filled({DataType::kFloat32, {call.shape(x)[1], cell.size()}}, 0));
    }
    const Outputs parts = run_direction(cell, kind, x, states, mode == 1 || direction == 1);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      results[i].push_back(parts[i]);
    }
  }
  const ValueId all = call.stack(results[0], 1);
  Outputs outputs{is_batch_first ? call.move_axis(all, 2, 0) : all};
  for (int state = 1; state <= kind.states; ++state) {
    outputs.push_back(call.stack(results[state], is_batch_first ? 1 : 0));
  }
  return outputs;
}

Outputs rnn(Call& call) { return recur(call, {plain_step, {"Tanh"}}); }
Outputs gru(Call& call) { return recur(call, {gru_step, {"Sigmoid", "Tanh"}, 3, 1, true}); }
Outputs lstm(Call& call) { return recur(call, {lstm_step, {"Sigmoid", "Tanh", "Tanh"}, 4, 2}); }

constexpr Operator kRecurrentOperators[] = {
    {"GRU", gru},
    {"LSTM", lstm},
    {"RNN", rnn},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace framejet::onnx
