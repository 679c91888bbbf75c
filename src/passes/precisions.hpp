#pragma once

#include <span>
#include <vector>

#include "framejet/engine_options.hpp"
#include "graph/graph.hpp"

namespace framejet {

/// The element type that tensor cores and plugins read.
inline DataType operand_element(Precision precision) {
  return precision == Precision::kFp16 ? DataType::kFloat16 : DataType::kFloat32;
}

/// Both are by value.
struct Precisions {
  std::vector<Precision> of_producer;
  std::vector<DataType> stored;  ///< In a buffer of its own.
};

/// Gives each layer `usual`, unless it is pinned or float16 would break it. Throws a ConfigError
/// for a pin that matches no layer.
Precisions choose_precisions(const Graph& graph, Precision usual,
                             std::span<const LayerPrecision> pins);

}  // namespace framejet
