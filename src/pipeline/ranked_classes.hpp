#pragma once

#include "graph/graph.hpp"

namespace framejet {

/// RT-DETR and its heirs flatten scores of 1 x queries x classes, take the best by TopK, and
/// compute labels from their positions. This is that count of classes, or 0 for any other graph.
int count_ranked_classes(const Graph& graph);

}  // namespace framejet
