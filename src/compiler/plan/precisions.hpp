#pragma once

#include <span>
#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/ir/graph.hpp"
#include "compiler/plan/widening.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// The element type that tensor cores and plugins read at this precision.
inline DataType operand_element(Precision precision) {
  return precision == Precision::kInt8   ? DataType::kInt8
         : precision == Precision::kFp16 ? DataType::kFloat16
                                         : DataType::kFloat32;
}

/// The precision of the layers that cannot run in INT8.
inline Precision float_precision(Precision precision) {
  return precision == Precision::kInt8 ? Precision::kFp16 : precision;
}

/// The precisions chosen for a graph. Each vector is indexed by ValueId.
struct Precisions {
  std::vector<Precision> of_producer;
  std::vector<DataType> stored;  ///< The element type if the value gets its own buffer.
  std::vector<float> scales;     ///< INT8 scales, or 0.

  Precision of(const Node& node) const { return of_producer[node.outputs[0]]; }
  /// Returns `layout`, with the scale of `value` if its element type is int8.
  Layout with_scale(Layout layout, ValueId value) const {
    layout.scale = layout.element == DataType::kInt8 ? scales[value] : 0;
    return layout;
  }
};

/// Gives each layer the precision `requested`, unless `pins` overrides it or float16 is unsafe.
/// INT8 needs quantised inputs and weights. Throws a ConfigError if a pin matches no layer.
Precisions choose_precisions(const Graph& graph, Precision requested,
                             std::span<const LayerPrecision> pins,
                             std::span<const ValueId> kept_from_int8 = {},
                             const Widening& widening = {});

}  // namespace framejet
