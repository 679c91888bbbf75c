#pragma once

// Operations that change a tensor's data-dependent ("ragged") length. See lengths.hpp.

#include "compiler/onnx/call.hpp"

namespace framejet::onnx {

/// Python's `x[:limit]` along the ragged axis, for a constant limit.
ValueId first_rows(Call& call, ValueId x, std::int64_t limit);

/// Python's `x[:end]` along the ragged axis, for an `end` that depends on the data.
ValueId rows_before(Call& call, ValueId x, ValueId end);

/// TopK along the ragged axis, for a `k` that depends on the data.
Outputs best_rows(Call& call, ValueId x, ValueId k, bool largest);

/// Concat along a ragged axis. The parts' valid rows are packed together, without the padding.
ValueId join_rows(Call& call, const Outputs& parts, int axis);

}  // namespace framejet::onnx
