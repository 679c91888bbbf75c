#pragma once

// Puts an imported graph on INT8 grids. A group of tensors is quantised where it is made, for all
// its readers, and all the layers that read it become INT8. So no tensor is needed in two forms.

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// Tensors that share a step, because views, concats, max-pools and upsampling join them.
struct ScaleGroup {
  std::vector<ValueId> sources;  ///< Those that are computed. The others are made of these.
  std::vector<ValueId> members;  ///< All of them.
  /// The positions of the nodes that multiply one of them. A shortcut's projection has none.
  std::vector<int> layers;
};

/// What is worth storing as INT8, in running order. Pictures, outputs and box arithmetic are not.
std::vector<ScaleGroup> find_scale_groups(const Graph& graph);

/// Of a convolution or a linear layer; otherwise null.
const Tensor* layer_weights(const Graph& graph, const Node& node);
/// The same, with the output channel as their first axis.
Tensor weights_by_output(const Graph& graph, const Node& node);
/// As layer_weights, with each output channel's on a grid of its own.
Tensor rounded_weights(const Graph& graph, const Node& node);

/// `scales` has one for each group: 0 leaves it as it is. Values keep their ids.
void quantize(Graph& graph, std::span<const ScaleGroup> groups, std::span<const float> scales);

}  // namespace framejet
