#pragma once

#include <span>
#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/ir/graph.hpp"
#include "compiler/plan/widening.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// The element type that tensor cores and plugins read.
inline DataType operand_element(Precision precision) {
  return precision == Precision::kInt8   ? DataType::kInt8
         : precision == Precision::kFp16 ? DataType::kFloat16
                                         : DataType::kFloat32;
}

/// That of the layers which cannot be INT8.
inline Precision float_precision(Precision precision) {
  return precision == Precision::kInt8 ? Precision::kFp16 : precision;
}

/// All are by value.
struct Precisions {
  std::vector<Precision> of_producer;
  std::vector<DataType> stored;  ///< In a buffer of its own.
  std::vector<float> scales;     ///< As from find_scales.

  /// `layout`, with the step of `value` if it is stored as int8.
  Layout with_scale(Layout layout, ValueId value) const {
    layout.scale = layout.element == DataType::kInt8 ? scales[value] : 0;
    return layout;
  }
};

/// Gives each layer `requested`, unless it is pinned or float16 would break it. INT8 is only for
/// those whose input and weights lie on grids. Throws a ConfigError for a pin that matches no
/// layer.
Precisions choose_precisions(const Graph& graph, Precision requested,
                             std::span<const LayerPrecision> pins,
                             std::span<const ValueId> kept_from_int8 = {},
                             const Widening& widening = {});

}  // namespace framejet
