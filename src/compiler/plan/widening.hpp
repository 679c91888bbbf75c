#pragma once

#include <set>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// The tensors that have proved too large for float16. The layers that make or read them run in
/// FP32, whatever their pins say.
struct Widening {
  std::set<ValueId> values;  ///< Of the optimised graph.
  bool is_total = false;     ///< It covers every tensor.

  bool covers(ValueId value) const { return is_total || values.contains(value); }
};

}  // namespace framejet
