#pragma once

#include <set>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// The tensors that have overflowed float16. The layers that write or read them run in FP32, even
/// if they are pinned to FP16.
struct Widening {
  std::set<ValueId> values;  ///< Ids in the optimised graph.
  bool is_total = false;     ///< Widens every tensor.

  bool covers(ValueId value) const { return is_total || values.contains(value); }
};

}  // namespace framejet
