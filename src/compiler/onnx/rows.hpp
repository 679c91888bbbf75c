#pragma once

// Steps that change how many rows a ragged value has. See lengths.hpp.

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {

/// The first `limit` along the ragged axis.
ValueId first_rows(Call& call, ValueId x, std::int64_t limit);

/// Python's `x[:end]` along the ragged axis, for an `end` that depends on the data.
ValueId rows_before(Call& call, ValueId x, ValueId end);

/// TopK along the ragged axis, for a `k` that depends on the data.
Outputs best_rows(Call& call, ValueId x, ValueId k, bool largest);

/// Concat along an axis on which some parts are ragged. What is filled of them lies together.
ValueId join_rows(Call& call, const Outputs& parts, int axis);

}  // namespace framejet::onnx
