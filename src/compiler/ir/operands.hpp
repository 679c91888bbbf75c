#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

inline std::vector<TensorType> types_of(const Graph& graph, std::span<const ValueId> values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const ValueId value : values) {
    types.push_back(graph.type(value));
  }
  return types;
}

inline bool are_constant(const Graph& graph, std::span<const ValueId> values) {
  return std::ranges::all_of(values, [&](ValueId value) { return graph.constant(value); });
}

}  // namespace framejet
