#pragma once

// Finds a graph's INT8 tensors. Such a tensor stays float32 in the graph, but holds only multiples
// of its scale. A scale of 0 means "not quantised".

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// An operator that fake-quantises its input: see Function::kQuantize.
op::Elementwise quantize_op(float scale);

/// The scale to which the node quantises its result as its last operation, or 0.
float result_scale(const Graph& graph, const Node& node);
/// The scale, if the node does nothing but quantise its first input.
std::optional<float> as_quantize(const Graph& graph, const Node& node);

/// True if `op` only copies input elements or writes zeros, so that quantised data stays quantised.
bool preserves_scale(const Op& op);

/// Each value's INT8 scale, indexed by ValueId.
std::vector<float> find_scales(const Graph& graph);

/// The scales from before a sweep over the graph. Values that the sweep adds count as unquantised.
class KnownScales {
 public:
  explicit KnownScales(const Graph& graph) : scales_(find_scales(graph)) {}

  float of(ValueId value) const { return value < std::ssize(scales_) ? scales_[value] : 0; }
  void set(ValueId value, float scale) {
    scales_.resize(std::max<std::size_t>(scales_.size(), value + 1));
    scales_[value] = scale;
  }

 private:
  std::vector<float> scales_;
};

bool is_quantized(const Graph& graph);

}  // namespace framejet
