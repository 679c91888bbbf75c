#pragma once

// Where a ResNet's stage begins, two 1x1 convolutions are added up. One convolution of both inputs
// does the same, and never stores the shortcut's wide result. In INT8 it has one sum for both, so
// their products must be multiples of the same step.

#include "compiler/ir/builder.hpp"

namespace framejet {

/// True for a 1x1 convolution that at least doubles its channels, which fill whole vectors. Copying
/// its input then costs less than storing its result.
bool can_be_joined(const Graph& graph, const Node& node, bool is_int8);

/// The weights of one convolution of both inputs, after the first input is divided by `ratio`.
ValueId joined_weights(Builder& builder, const Node& first, const Node& second, double ratio);

/// Quantises the weights of two such convolutions so that they can be joined. `ratio` is the first
/// input's scale over the second's.
void round_weights_together(Graph& graph, Node& first, Node& second, double ratio);

}  // namespace framejet
