#pragma once

#include <optional>

#include "compiler/ir/expression.hpp"

namespace framejet {

/// Returns one GELU instruction if `product`, whose operands are in `earlier`, completes the erf or
/// tanh form. Exporters group the factors and write the powers in many ways.
std::optional<Instruction> as_gelu(const Instruction& product, const Expression& earlier);

}  // namespace framejet
