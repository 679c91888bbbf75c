#pragma once

#include "compiler/onnx/lengths.hpp"

namespace framejet::onnx {

/// Propagates a ragged axis (see lengths.hpp) through `op`; returns nullopt if the result has none.
/// May replace operands, for example to mask their padding. Throws as expect_rowwise does.
std::optional<Ragged> propagate_length(Builder& builder, Lengths& lengths, const Op& op,
                                       std::vector<ValueId>& operands);

/// If false, throws a ModelError saying that only row-wise operators may read a ragged tensor.
void expect_rowwise(bool is_rowwise);

}  // namespace framejet::onnx
