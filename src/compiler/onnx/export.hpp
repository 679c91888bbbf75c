#pragma once

#include "compiler/ir/graph.hpp"
#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// How what lies on INT8 grids is written.
enum class QuantFormat {
  /// QuantizeLinear and DequantizeLinear in int8, right in front of each layer, which is where
  /// TensorRT and onnxruntime look for them.
  kQdq,
  /// For OpenVINO: in uint8 around 128, and only where a tensor is made. It follows a grid through
  /// a concat by itself, and without VNNI its release 2025.4 gets layers on int8 wrong.
  kUnsignedQdq,
  /// The same for an x86 CPU without VNNI, which adds each two products in 16 bits. Each zero point
  /// is as low as its tensor allows; a channel that could still overflow gets a coarser step.
  kUnsignedQdqWithoutVnni,
  kFloatArithmetic,  ///< Which a runtime must run in float.
};

/// The graph in standard operators, in the forms that CPU runtimes fuse and run well. The ports
/// keep their order and have their values' types. They are named by number, because the graph's
/// own names may collide.
File export_graph(const Graph& graph, QuantFormat format = QuantFormat::kQdq);

/// False for the few operators that ONNX cannot spell with fixed shapes or with the same meaning,
/// and for Attention, which only a pass makes. Exporting one throws a ModelError.
bool can_export(const Op& op);

}  // namespace framejet::onnx
