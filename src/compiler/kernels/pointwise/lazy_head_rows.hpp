#pragma once

#include <functional>
#include <map>
#include <optional>

#include "compiler/kernels/tactic.hpp"

namespace framejet {

/// The last nodes of a network, from stored tensors to one output with a row for each anchor.
struct HeadLayers {
  const Graph& graph;
  ValueId output = 0;
  int row_axis = 0;
  int column_axis = 0;
  std::map<ValueId, const Node*> producers;   ///< The values to compute lazily.
  std::function<LayerTensor(ValueId)> place;  ///< Locates the other values and the output.
};

/// Whether one element of the node's result needs only a few elements of its inputs.
bool can_compute_lazily(const Graph& graph, const Node& node);

/// The kernel's second parameter is a ScoreGate. Empty if the head does not fit one kernel.
std::optional<Tactic> lazy_head_rows_tactic(const HeadLayers& head);

}  // namespace framejet
