#pragma once

// Inserts INT8 quantisation into a float graph. Tensors are quantised once, at their producers, and
// every layer that reads them becomes INT8, so no tensor is needed in two precisions.

#include <span>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// Tensors that share one INT8 scale, because views, concats, max-pools or upsampling link them.
struct ScaleGroup {
  std::vector<ValueId> sources;  ///< Where quantisation is inserted; the rest derive from these.
  std::vector<ValueId> members;  ///< Includes the sources. Sorted.
  /// Indices of the layers that read a member. Empty for a residual's projection shortcut.
  std::vector<int> layers;
};

/// The groups worth storing as INT8, in graph order. Excludes images, outputs and box arithmetic.
std::vector<ScaleGroup> find_scale_groups(const Graph& graph);

/// The constant weights of a convolution or a linear layer; null for other nodes.
const Tensor* layer_weights(const Graph& graph, const Node& node);
/// layer_weights, rearranged so that the output channel is the first axis.
Tensor weights_by_output(const Graph& graph, const Node& node);
/// layer_weights, fake-quantised with one scale for each output channel.
Tensor rounded_weights(const Graph& graph, const Node& node);

/// Quantises each group by its entry in `scales`; 0 leaves a group in float. ValueIds stay valid.
void quantize(Graph& graph, std::span<const ScaleGroup> groups, std::span<const float> scales);

}  // namespace framejet
