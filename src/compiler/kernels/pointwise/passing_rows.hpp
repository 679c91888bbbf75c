#pragma once

#include <functional>
#include <map>
#include <optional>

#include "compiler/kernels/tactic.hpp"

namespace framejet {

/// The end of a network, from tensors that lie in memory to one output with a row for each anchor.
struct Tail {
  const Graph& graph;
  ValueId output = 0;
  int row_axis = 0;
  int column_axis = 0;
  std::map<ValueId, const Node*> producers;   ///< Of the values to compute.
  std::function<LayerTensor(ValueId)> place;  ///< Of any other, and of the output.
};

/// Whether one element of its result costs only a few of its inputs'.
bool can_compute_lazily(const Graph& graph, const Node& node);

/// Its kernel takes a ScoreGate as a second parameter. Nothing if the tail is too large for one.
std::optional<Tactic> passing_rows_tactic(const Tail& tail);

}  // namespace framejet
