#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {
namespace {

using enum Function;
using Indices = std::vector<std::int32_t>;

Outputs gather_slices(Call& call) {
  return {call.take(call.input(0), call.axis(0), call.input(1))};
}

Outputs gather_elements(Call& call) { return {call.add(op::Gather{call.axis(0)}, call.inputs())}; }

/// Checks GatherND or ScatterND indices with `first` batch axes, and returns their tuples' length.
int tuple_size(Call& call, std::int64_t first) {
  const Shape data = call.shape(call.input(0));
  const Shape tuples = call.shape(call.input(1));
  if (first < 0 || first >= std::ssize(tuples) || tuples.back() < 1 ||
      first + tuples.back() > std::ssize(data) || is_float(call.element(call.input(1))) ||
      !std::equal(data.begin(), data.begin() + first, tuples.begin())) {
    throw ModelError("indices of {} do not fit data of {}", to_string(tuples), to_string(data));
  }
  return static_cast<int>(tuples.back());
}

/// Component `part` of every index tuple, with negative indices resolved.
ValueId tuple_part(Call& call, int first, int part) {
  const ValueId tuples = call.cast(call.input(1), DataType::kInt64);
  return from_start(call, call.at(tuples, call.rank(tuples) - 1, part),
                    call.extent(call.input(0), first + part));
}

/// Flattens each index tuple to a row-major offset within the axes that it indexes.
ValueId tuple_positions(Call& call, int first) {
  const Shape data = call.shape(call.input(0));
  ValueId positions = tuple_part(call, first, 0);
  for (int part = 1; part < tuple_size(call, first); ++part) {
    const ValueId scaled = call.apply(kMul, {positions, static_cast<double>(data[first + part])});
    positions = call.apply(kAdd, {scaled, tuple_part(call, first, part)});
  }
  return positions;
}

Outputs gather_tuples(Call& call) {
  const std::int64_t given = call.integer("batch_dims", 0);
  const int size = tuple_size(call, given);
  const int first = static_cast<int>(given);
  const int last = first + size;
  ValueId data = call.input(0);
  if (const auto ragged = call.ragged(data);
      ragged && ragged->axis >= first && ragged->axis < last) {
    data = call.mark(data, {});
  }
  const Shape from = call.shape(data);
  const ValueId positions = tuple_positions(call, first);
  Shape result = call.shape(positions);
  const std::int64_t count = extent_product(result, first, call.rank(positions));
  result.insert(result.end(), from.begin() + last, from.end());

  const std::int64_t batch = extent_product(from, 0, first);
  const std::int64_t inner = extent_product(from, last, call.rank(data));
  const ValueId rows = call.reshape(data, {batch, extent_product(from, first, last), inner});
  if (batch == 1) {
    return {call.reshape(call.take(rows, 1, call.reshape(positions, {count})), result)};
  }
  const ValueId spread =
      call.expand(call.reshape(positions, {batch, count, 1}), {batch, count, inner});
  return {call.reshape(call.add(op::Gather{1}, {rows, spread}), result)};
}

/// Replaces the slices of `x` at `places` along `axis`. Unlike op::Scatter, this runs in parallel.
ValueId splice(Call& call, ValueId x, int axis, const Indices& places, ValueId updates) {
  const std::int64_t extent = call.shape(x)[axis];
  const auto is_gap = [](std::int32_t a, std::int32_t b) { return b != a + 1; };
  if (std::ranges::adjacent_find(places, is_gap) == places.end()) {
    const std::int64_t end = places.back() + 1;
    return call.concat(
        {call.slice(x, {axis, 0, places[0]}), updates, call.slice(x, {axis, end, extent - end})},
        axis);
  }
  Indices sources(table_extent(extent));
  std::iota(sources.begin(), sources.end(), 0);
  for (std::size_t i = 0; i < places.size(); ++i) {
    sources[places[i]] = static_cast<std::int32_t>(extent + i);
  }
  return call.pick(call.concat({x, updates}, axis), axis, sources);
}

/// If the index tuples are a row-major Cartesian product, returns each axis's indices. Exporters
/// write an assignment to a slice that way.
std::optional<std::vector<Indices>> find_block(const std::vector<Indices>& parts) {
  std::vector<Indices> block;
  std::size_t period = parts[0].size();
  for (const Indices& part : parts) {
    std::size_t run = 1;
    while (run < period && part[run] == part[0]) {
      ++run;
    }
    if (period % run != 0) {
      return std::nullopt;
    }
    Indices& places = block.emplace_back();
    for (std::size_t i = 0; i < period; i += run) {
      places.push_back(part[i]);
    }
    for (std::size_t i = 0; i < part.size(); ++i) {
      if (part[i] != places[i % period / run]) {
        return std::nullopt;
      }
    }
    period = run;
  }
  return period == 1 ? std::optional(block) : std::nullopt;
}

ValueId assign_block(Call& call, ValueId x, const std::vector<Indices>& block, ValueId updates,
                     int axis = 0) {
  if (axis == std::ssize(block)) {
    return call.reshape(updates, call.shape(x));
  }
  const ValueId part = call.pick(x, axis, block[axis]);
  return splice(call, x, axis, block[axis], assign_block(call, part, block, updates, axis + 1));
}

enum class Combine { kNone, kAdd, kMultiply, kMax, kMin, kMean };

Combine read_combine(Call& call) {
  constexpr std::string_view kWords[] = {"none", "add", "mul", "max", "min", "mean"};
  return static_cast<Combine>(call.word("reduction", kWords));
}

/// If `x` is a vector along `axis` that was expanded and perhaps then cast, returns that vector.
std::optional<ValueId> repeated_vector(Call& call, ValueId x, int axis, bool may_be_cast = true) {
  const std::vector<Node>& nodes = call.graph().nodes;
  const auto found = std::find_if(nodes.rbegin(), nodes.rend(),
                                  [&](const Node& node) { return node.outputs[0] == x; });
  if (found == nodes.rend() || found->inputs.size() != 1) {
    return std::nullopt;
  }
  const ValueId before = found->inputs[0];
  if (const auto* elementwise = std::get_if<op::Elementwise>(&found->op);
      elementwise != nullptr && may_be_cast) {
    op::Elementwise cast = *elementwise;  // A copy, since adding nodes invalidates `found`.
    const std::optional<ValueId> vector = repeated_vector(call, before, axis, false);
    return vector ? std::optional(call.add(std::move(cast), {*vector})) : std::nullopt;
  }
  const std::int64_t count = call.shape(x)[axis];
  const bool is_repeated = holds_any<op::Expand>(found->op) && call.shape(before)[axis] == count &&
                           call.size(before) == count;
  return is_repeated ? std::optional(call.reshape(before, {count})) : std::nullopt;
}

/// For a scatter of whole slices, as when a transformer restores its tokens' order: only the
/// slices' indices are scattered serially, and a parallel gather then moves the data.
std::optional<ValueId> replace_slices(Call& call, int axis, ValueId data, ValueId positions,
                                      ValueId updates) {
  Shape slices = call.shape(data);
  if (call.rank(positions) != call.rank(data) || call.element(updates) != call.element(data) ||
      call.ragged(data) || call.ragged(positions) || call.ragged(updates)) {
    return std::nullopt;
  }
  const std::int64_t extent = std::exchange(slices[axis], call.shape(positions)[axis]);
  const bool are_whole = call.shape(positions) == slices && call.shape(updates) == slices;
  const std::optional<ValueId> places =
      are_whole && extent > 0 ? repeated_vector(call, positions, axis) : std::nullopt;
  if (!places) {
    return std::nullopt;
  }
  const ValueId new_numbers =
      call.apply(kAdd, {call.arange(slices[axis]), static_cast<double>(extent)});
  const ValueId sources = call.add(op::Scatter{0}, {call.arange(extent), *places, new_numbers});
  return call.take(call.concat({data, updates}, axis), axis, sources);
}

ValueId scatter_along(Call& call, int axis, ValueId data, ValueId positions, ValueId updates) {
  const Combine combine = read_combine(call);
  if (call.size(positions) == 0) {
    return data;
  }
  if (combine == Combine::kNone) {
    if (const auto replaced = replace_slices(call, axis, data, positions, updates)) {
      return *replaced;
    }
  }
  if (combine != Combine::kMean) {
    return call.add(op::Scatter{axis, static_cast<op::Scatter::Kind>(combine)},
                    {data, positions, updates});
  }
  // The mean includes the original element, and rounds down for integers.
  const op::Scatter sum{axis, op::Scatter::Kind::kAdd};
  const DataType type = call.element(data);
  const DataType wide = is_float(type) ? type : DataType::kInt64;
  const ValueId counts = call.add(sum, {call.filled({wide, call.shape(data)}, 1), positions,
                                        call.filled({wide, call.shape(updates)}, 1)});
  ValueId sums = call.add(sum, {call.cast(data, wide), positions, call.cast(updates, wide)});
  if (!is_float(type)) {
    sums = call.apply(kSub, {sums, call.apply(kMod, {sums, counts})});
  }
  return call.cast(call.apply(kDiv, {sums, counts}), type);
}

bool has_constant_targets(Call& call) {
  return read_combine(call) == Combine::kNone && call.is_constant(call.input(1)) &&
         call.size(call.input(1)) > 0 && !call.ragged(call.input(0));
}

Outputs scatter_tuples(Call& call) {
  const ValueId data = call.input(0);
  const Shape shape = call.shape(data);
  const int size = tuple_size(call, 0);
  const std::int64_t count = call.size(call.input(1)) / size;
  const std::int64_t extent = extent_product(shape, 0, size);
  const std::int64_t inner = extent_product(shape, size, call.rank(data));
  const ValueId rows = call.reshape(data, {extent, inner});
  const ValueId updates = call.reshape(call.input(2), {count, inner});
  if (!has_constant_targets(call)) {
    const ValueId positions =
        call.expand(call.reshape(tuple_positions(call, 0), {count, 1}), {count, inner});
    return {call.reshape(scatter_along(call, 0, rows, positions, updates), shape)};
  }
  std::vector<Indices> parts(size);
  for (int part = 0; part < size; ++part) {
    parts[part] =
        call.read_indices(call.at(call.input(1), call.rank(call.input(1)) - 1, part), shape[part]);
  }
  if (const auto block = find_block(parts)) {
    return {assign_block(call, data, *block, updates)};
  }
  const Indices places = call.read_indices(tuple_positions(call, 0), extent);
  return {call.reshape(splice(call, rows, 0, places, updates), shape)};
}

Outputs scatter_elements(Call& call) {
  const ValueId data = call.input(0);
  const ValueId updates = call.input(2);
  const int axis = call.axis(0);
  const Shape shape = call.shape(data);
  const std::int64_t size = element_count(shape);
  if (!has_constant_targets(call) || size > kMaxTableExtent) {
    return {scatter_along(call, axis, data, call.input(1), updates)};
  }
  // Scattering flat indices at import time turns the scatter into a constant gather.
  const std::int64_t count = call.size(updates);
  const ValueId old_numbers = call.reshape(call.arange(size), shape);
  const ValueId new_numbers = call.reshape(
      call.apply(kAdd, {call.arange(count), static_cast<double>(size)}), call.shape(updates));
  const ValueId sources = scatter_along(call, axis, old_numbers, call.input(1), new_numbers);
  const ValueId both = call.concat({call.reshape(data, {size}), call.reshape(updates, {count})}, 0);
  return {call.take(both, 0, sources)};
}

Outputs one_hot(Call& call) {
  const std::int64_t depth = table_extent(call.constant_number<float>(1));
  const int rank = call.rank(call.input(0)) + 1;
  const int axis = resolve_axis(call.integer("axis", -1), rank);
  const ValueId hot =
      from_start(call, call.cast(call.input(0), DataType::kInt64), static_cast<double>(depth));
  const ValueId is_hot = call.apply(
      kEqual, {call.unsqueeze(hot, axis), call.along_axis(call.arange(depth), axis, rank)});
  const ValueId values = call.reshape(call.input(2), {2});
  return {call.apply(kSelect, {is_hot, call.at(values, 0, 1), call.at(values, 0, 0)})};
}

/// Each element's diagonal (column minus row) in the first input's matrices.
ValueId diagonal_numbers(Call& call) {
  const Shape shape = call.shape(call.input(0));
  if (shape.size() < 2 || call.ragged(call.input(0))) {
    throw ModelError("it takes matrices of a fixed size");
  }
  return call.apply(kSub,
                    {call.arange(shape.back()), call.unsqueeze(call.arange(shape.end()[-2]), 1)});
}

Outputs triangle(Call& call) {
  const ValueId numbers = diagonal_numbers(call);
  const Operand edge = call.has_input(1) ? Operand(call.reshape(call.input(1), {})) : Operand(0.0);
  const ValueId is_kept = call.flag("upper", true) ? call.apply(kLessOrEqual, {edge, numbers})
                                                   : call.apply(kLessOrEqual, {numbers, edge});
  return {call.apply(kSelect, {is_kept, call.input(0), 0.0})};
}

Outputs eye_like(Call& call) {
  const ValueId is_one =
      call.apply(kEqual, {diagonal_numbers(call), static_cast<double>(call.integer("k", 0))});
  return {call.cast(is_one, call.type_attribute("dtype", call.element(call.input(0))))};
}

Outputs reverse_sequence(Call& call) {
  const ValueId x = call.input(0);
  const int rank = call.rank(x);
  const int time = resolve_axis(call.integer("time_axis", 0), rank);
  const int batch = resolve_axis(call.integer("batch_axis", 1), rank);
  const ValueId times = call.along_axis(call.arange(call.shape(x)[time]), time, rank);
  const ValueId last = call.apply(kSub, {call.along_axis(call.input(1), batch, rank), 1.0});
  const ValueId sources = call.apply(
      kSelect, {call.apply(kLessOrEqual, {times, last}), call.apply(kSub, {last, times}), times});
  return {call.add(op::Gather{time}, {x, call.expand(sources, call.shape(x))})};
}

constexpr Operator kIndexOperators[] = {
    {"EyeLike", eye_like},
    {"Gather", gather_slices},
    {"GatherElements", gather_elements},
    {"GatherND", gather_tuples},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_tuples},
    {"Trilu", triangle},
};

}  // namespace

std::span<const Operator> index_operators() { return kIndexOperators; }

}  // namespace framejet::onnx
