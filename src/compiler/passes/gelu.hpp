#pragma once

#include <optional>

#include "compiler/ir/expression.hpp"

namespace framejet {

/// If `product`, which reads `earlier` instructions, completes either form of GELU, returns that as
/// one instruction. Exporters group the factors and spell the powers in many ways.
std::optional<Instruction> as_gelu(const Instruction& product, const Expression& earlier);

}  // namespace framejet
