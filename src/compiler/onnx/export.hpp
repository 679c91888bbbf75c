#pragma once

#include "compiler/ir/graph.hpp"
#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// How quantised tensors are written in ONNX.
enum class QuantFormat {
  /// Int8 QuantizeLinear/DequantizeLinear pairs right before each layer, where TensorRT and
  /// onnxruntime look for them.
  kQdq,
  /// For OpenVINO: uint8 with zero point 128, and only after each producer. OpenVINO propagates
  /// scales through a Concat itself, and without VNNI its release 2025.4 gets int8 layers wrong.
  kUnsignedQdq,
  /// kUnsignedQdq for x86 CPUs without VNNI, which add pairs of products in 16 bits. Zero points
  /// are as low as possible, and weight channels that could still overflow get a larger scale.
  kUnsignedQdqWithoutVnni,
  kFloatArithmetic,  ///< Div, Round, Clip and Mul, so the runtime computes in float.
};

/// Converts a graph to standard ONNX operators, in forms that CPU runtimes fuse well. The ports
/// keep their order, but are named input0, output0 and so on, since their own names may collide.
File export_graph(const Graph& graph, QuantFormat format = QuantFormat::kQdq);

/// False for Attention, which only a pass creates, and for the few operators that have no ONNX
/// equivalent with static shapes. export_graph throws a ModelError for these.
bool can_export(const Op& op);

}  // namespace framejet::onnx
