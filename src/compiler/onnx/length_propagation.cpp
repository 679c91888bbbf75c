#include <algorithm>
#include <cmath>

#include "compiler/onnx/lengths.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {
namespace {

/// A node that reads a ragged tensor: one padded along an axis of data-dependent length.
struct Reader {
  Builder& builder;
  Lengths& lengths;
  std::vector<ValueId>& operands;
  Shape result;

  std::optional<Ragged> ragged(int operand) const { return lengths.find(operands[operand]); }
};

using MaybeRagged = std::optional<Ragged>;

/// The ragged axis shared by broadcast operands. Their lengths are equal in any valid model.
Ragged shared_axis(const Reader& reader, std::span<const ValueId> operands) {
  const auto missing_axes = [&](ValueId x) {
    return static_cast<int>(reader.result.size()) - reader.builder.rank(x);
  };
  MaybeRagged shared;
  for (const ValueId operand : operands) {
    if (MaybeRagged own = reader.lengths.find(operand)) {
      own->axis += missing_axes(operand);
      expect_rowwise(!shared || shared->axis == own->axis);
      shared = own;
    }
  }
  expect_rowwise(shared.has_value());
  for (const ValueId operand : operands) {
    const int axis = shared->axis - missing_axes(operand);
    expect_rowwise(reader.lengths.find(operand) || axis < 0 ||
                   reader.builder.shape(operand)[axis] == 1);
  }
  return *shared;
}

/// Requires that only the first operand is ragged, along an axis that `is_untouched` accepts.
template <typename Test>
Ragged first_operand_if(const Reader& reader, const Test& is_untouched) {
  for (int i = 1; i < std::ssize(reader.operands); ++i) {
    expect_rowwise(!reader.ragged(i));
  }
  expect_rowwise(is_untouched(reader.ragged(0)->axis));
  return *reader.ragged(0);
}

Ragged off_axis(const Reader& reader, int op_axis) {
  return first_operand_if(reader, [&](int axis) { return axis != op_axis; });
}

MaybeRagged propagate(const op::Elementwise&, Reader& reader) {
  return shared_axis(reader, reader.operands);
}

MaybeRagged propagate(const op::Concat& op, Reader& reader) {
  const Ragged ragged = shared_axis(reader, reader.operands);
  expect_rowwise(ragged.axis != op.axis);
  return ragged;
}

MaybeRagged propagate(const op::Conv&, Reader& reader) {
  return first_operand_if(reader, [](int axis) { return axis == 0; });
}

MaybeRagged propagate(const op::Pool&, Reader& reader) {
  return first_operand_if(reader, [](int axis) { return axis < 2; });
}

MaybeRagged propagate(const op::MatMul&, Reader& reader) {
  const int rows = static_cast<int>(reader.result.size()) - 2;
  if (reader.ragged(0) && reader.ragged(0)->axis == rows) {
    return off_axis(reader, rows + 1);
  }
  const Ragged ragged = shared_axis(reader, reader.operands);
  expect_rowwise(ragged.axis < rows);
  return ragged;
}

MaybeRagged propagate(const op::Sample&, Reader& reader) {
  expect_rowwise(!reader.ragged(0));
  return shared_axis(reader, std::span(reader.operands).subspan(1));
}

MaybeRagged propagate(const op::Softmax& op, Reader& reader) { return off_axis(reader, op.axis); }
MaybeRagged propagate(const op::Normalize& op, Reader& reader) { return off_axis(reader, op.axis); }
MaybeRagged propagate(const op::Slice& op, Reader& reader) { return off_axis(reader, op.axis); }
MaybeRagged propagate(const op::RunningSum&, Reader& reader) { return reader.ragged(0); }
MaybeRagged propagate(const op::Expand&, Reader& reader) { return reader.ragged(0); }

MaybeRagged propagate(const op::Resize& op, Reader& reader) {
  return first_operand_if(reader, [&](int axis) {
    return std::ranges::count(op.axes, axis, &op::Resize::Axis::axis) == 0;
  });
}

MaybeRagged propagate(const op::Pad& op, Reader& reader) {
  return first_operand_if(reader, [&](int axis) { return op.before[axis] + op.after[axis] == 0; });
}

MaybeRagged propagate(const op::Transpose& op, Reader& reader) {
  Ragged ragged = *reader.ragged(0);
  ragged.axis = static_cast<int>(std::ranges::find(op.order, ragged.axis) - op.order.begin());
  return ragged;
}

/// The ragged axis must stay outermost among the axes that it is merged with or split into.
MaybeRagged propagate(const op::Reshape& op, Reader& reader) {
  Ragged ragged = *reader.ragged(0);
  const Shape from = reader.builder.shape(reader.operands[0]);
  const std::int64_t outer = element_count({from.begin(), from.begin() + ragged.axis});
  std::int64_t product = 1;
  for (ragged.axis = 0; ragged.axis < std::ssize(op.shape); product *= op.shape[ragged.axis++]) {
    if (product == outer && op.shape[ragged.axis] > 1) {
      break;
    }
  }
  expect_rowwise(ragged.axis < std::ssize(op.shape));
  return ragged;
}

MaybeRagged propagate(const op::Reduce& op, Reader& reader) {
  using Kind = op::Reduce::Kind;
  if (std::ranges::count(op.axes, reader.ragged(0)->axis) == 0) {
    return reader.ragged(0);
  }
  expect_rowwise(op.kind != Kind::kMean);
  const bool seeks_largest = op.kind == Kind::kMax || op.kind == Kind::kArgMax;
  const double neutral = op.kind == Kind::kSum       ? 0
                         : op.kind == Kind::kProduct ? 1
                         : seeks_largest             ? -HUGE_VAL
                                                     : HUGE_VAL;
  reader.operands[0] = reader.lengths.fill_padding(reader.builder, reader.operands[0], neutral);
  return std::nullopt;
}

MaybeRagged propagate(const op::TopK& op, Reader& reader) {
  using Kind = op::Reduce::Kind;
  return propagate(op::Reduce{op.largest ? Kind::kMax : Kind::kMin, {op.axis}}, reader);
}

/// Resolves negative indices into a ragged axis against its valid length, not its padded one.
void count_from_start(Reader& reader, int axis) {
  Builder& builder = reader.builder;
  const ValueId given = builder.cast(reader.operands[1], DataType::kInt64);
  const ValueId length = reader.lengths.extent(builder, reader.operands[0], axis);
  reader.operands[1] = from_start(builder, given, length);
}

MaybeRagged propagate(const op::Gather& op, Reader& reader) {
  Builder& builder = reader.builder;
  const MaybeRagged data = reader.ragged(0);
  const MaybeRagged rows = reader.ragged(1);
  if (data && data->axis != op.axis) {
    expect_rowwise((!rows || rows->axis == data->axis) &&
                   reader.result[data->axis] == builder.shape(reader.operands[0])[data->axis]);
    return data;
  }
  if (data) {
    count_from_start(reader, op.axis);
  }
  return rows;
}

MaybeRagged propagate(const op::Scatter& op, Reader& reader) {
  const MaybeRagged data = reader.ragged(0);
  expect_rowwise((!data || data->axis == op.axis) && (reader.ragged(1) || !reader.ragged(2)));
  const MaybeRagged rows = reader.ragged(1);
  if (data) {
    count_from_start(reader, op.axis);
    reader.operands[1] = reader.lengths.mark(reader.builder, reader.operands[1], rows);
  }
  const auto out_of_range = static_cast<double>(reader.result[op.axis]);
  reader.operands[1] =
      reader.lengths.fill_padding(reader.builder, reader.operands[1], out_of_range);
  return data;
}

template <typename Other>
MaybeRagged propagate(const Other&, Reader&) {
  expect_rowwise(false);
  return std::nullopt;
}

}  // namespace

std::optional<Ragged> propagate_length(Builder& builder, Lengths& lengths, const Op& op,
                                       std::vector<ValueId>& operands) {
  Reader reader{builder, lengths, operands,
                infer_types(op, types_of(builder.graph(), operands))[0].shape};
  return std::visit([&](const auto& known) { return propagate(known, reader); }, op);
}

void expect_rowwise(bool is_rowwise) {
  if (!is_rowwise) {
    throw ModelError(
        "it works across an axis whose length depends on the data, as after NonMaxSuppression or "
        "NonZero; only steps that go row by row can follow those");
  }
}

}  // namespace framejet::onnx
