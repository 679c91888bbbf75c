#pragma once

// What each operator makes of a ragged operand. See lengths.hpp.

#include "compiler/onnx/lengths.hpp"

namespace framejet::onnx {

/// How the result of `op` is ragged, if at all, where some of `operands` are. It may replace
/// those, as with one whose rest is filled. Throws as expect_rowwise does.
std::optional<Ragged> propagate_length(Builder& builder, Lengths& lengths, const Op& op,
                                       std::vector<ValueId>& operands);

/// Otherwise throws a ModelError that says what may follow a length that depends on the data.
void expect_rowwise(bool is_rowwise);

}  // namespace framejet::onnx
