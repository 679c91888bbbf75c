#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// Holds the tensors of one evaluation of a graph, and frees each after its last read.
class LiveTensors {
 public:
  /// `inputs` must have the graph's types (see conform_inputs). `graph` must outlive this object.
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
