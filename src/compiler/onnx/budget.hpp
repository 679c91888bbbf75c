#pragma once

#include <span>

#include "compiler/ir/graph.hpp"
#include "framejet/error.hpp"

namespace framejet::onnx {

/// Aborts the whole import, whereas other ModelErrors only reject one node.
class OverBudget : public ModelError {
 public:
  using ModelError::ModelError;
};

/// Limits an import's time and memory, since loops, functions and constant folding let a tiny file
/// demand any amount of both. The spend methods throw OverBudget at the limit.
class Budget {
 public:
  void spend_ops(std::int64_t ops);
  /// Charges for a node and for constant-folding it. Call this before adding the node.
  void spend_on(const Graph& graph, const Op& op, std::span<const ValueId> operands);
  /// Raises the memory limit enough for the few copies that reshaping these weights makes.
  void allow_for(const Tensor& weights);

 private:
  void spend_bytes(double bytes);

  std::int64_t ops_ = 0;
  double bytes_ = 0;
  double allowed_bytes_ = 1 << 30;
};

}  // namespace framejet::onnx
