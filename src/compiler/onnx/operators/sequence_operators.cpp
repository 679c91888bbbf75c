// ONNX sequences. They exist only during import, as lists of values.

#include <algorithm>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

/// Input `index` as a sequence position, from `-length` to `last` (the default), made non-negative.
std::int64_t read_position(Call& call, int index, std::int64_t last) {
  const std::int64_t length = std::ssize(call.sequence(0));
  const std::int64_t given =
      call.has_input(index) ? call.constant_number<std::int64_t>(index) : last;
  if (given < -length || given > last || last < 0) {
    throw ModelError("a sequence of {} has no position {}", length, given);
  }
  return given < 0 ? given + length : given;
}

Outputs empty_sequence(Call& call) {
  call.integer("dtype", 0);  // Ignored: the members have their own types.
  return {call.make_sequence({})};
}

Outputs construct_sequence(Call& call) { return {call.make_sequence(call.inputs())}; }

Outputs sequence_length(Call& call) {
  return {call.scalar(static_cast<double>(call.sequence(0).size()), DataType::kInt64)};
}

Outputs member_at(Call& call) {
  return {call.sequence(0)[read_position(call, 1, std::ssize(call.sequence(0)) - 1)]};
}

Outputs insert_member(Call& call) {
  Outputs members = call.sequence(0);
  members.insert(members.begin() + read_position(call, 2, std::ssize(members)), call.input(1));
  return {call.make_sequence(members)};
}

Outputs erase_member(Call& call) {
  Outputs members = call.sequence(0);
  members.erase(members.begin() + read_position(call, 1, std::ssize(members) - 1));
  return {call.make_sequence(members)};
}

Outputs split_to_sequence(Call& call) {
  const ValueId x = call.input(0);
  const int axis = call.axis(0);
  const std::int64_t extent = call.shape(x)[axis];
  const bool keeps_axis = call.flag("keepdims", true) || call.has_input(1);
  const bool is_listed = call.has_input(1) && call.rank(call.input(1)) > 0;
  const Integers counts = call.find_integers("split", 1).value_or(Integers{1});
  if (!is_listed && counts[0] < 1) {
    throw ModelError("it cannot make parts of {}", counts[0]);
  }
  Outputs parts;
  std::int64_t start = 0;
  while (is_listed ? parts.size() < counts.size() : start < extent) {
    const std::int64_t count =
        is_listed ? counts[parts.size()] : std::min(counts[0], extent - start);
    parts.push_back(keeps_axis ? call.slice(x, {axis, start, count}) : call.at(x, axis, start));
    start += count;
  }
  if (start != extent) {
    throw ModelError("its parts hold {} of {} elements", start, extent);
  }
  return {call.make_sequence(parts)};
}

Outputs concat_from_sequence(Call& call) {
  const Outputs& parts = call.sequence(0);
  if (parts.empty()) {
    throw ModelError("its sequence is empty");
  }
  const bool adds_axis = call.flag("new_axis");
  const int axis = resolve_axis(call.integer("axis"), call.rank(parts[0]) + (adds_axis ? 1 : 0));
  return {adds_axis ? call.stack(parts, axis) : call.concat(parts, axis)};
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", concat_from_sequence},
    {"SequenceAt", member_at},
    {"SequenceConstruct", construct_sequence},
    {"SequenceEmpty", empty_sequence},
    {"SequenceErase", erase_member},
    {"SequenceInsert", insert_member},
    {"SequenceLength", sequence_length},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace framejet::onnx
