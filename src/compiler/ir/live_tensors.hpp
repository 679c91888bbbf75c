#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// The tensors of one run through a graph, each for as long as a node or an output needs it.
class LiveTensors {
 public:
  /// `inputs` must have their values' types. It keeps a reference to `graph`.
  LiveTensors(const Graph& graph, std::span<const Tensor> inputs);

  std::vector<Tensor> take_operands(const Node& node);
  void keep_results(const Node& node, std::span<const Tensor> results);
  std::vector<Tensor> take_outputs();

 private:
  Tensor take(ValueId value);

  const Graph& graph_;
  std::vector<Tensor> tensors_;
  std::vector<int> reads_left_;
};

}  // namespace framejet
