#pragma once

#include <span>

#include "compiler/ir/graph.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {

/// Ends an import at once, where another ModelError only refuses one node.
class OverBudget : public ModelError {
 public:
  using ModelError::ModelError;
};

/// Bounds an import's time and memory: through loops, functions and folding, a few bytes of a model
/// can ask for any amount of both. Each method throws OverBudget once too much is spent.
class Budget {
 public:
  void spend_ops(std::int64_t ops);
  /// Call it before the node is added.
  void spend_on(const Graph& graph, const Op& op, std::span<const ValueId> operands);
  /// Weights earn room for the few copies that reshaping them makes.
  void allow_for(const Tensor& weights);

 private:
  void spend_bytes(double bytes);

  std::int64_t ops_ = 0;
  double bytes_ = 0;
  double allowed_bytes_ = 1 << 30;
};

}  // namespace framejet::onnx
