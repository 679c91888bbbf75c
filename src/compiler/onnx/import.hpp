#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "compiler/ir/graph.hpp"
#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// Returns the plugin operator for a node, or null if there is none. It may throw a ModelError.
using FindCustom = std::function<std::shared_ptr<const CustomOperator>(const FileNode&)>;

/// Maps the tensor names of a file's main graph to their values.
using TensorNames = std::map<std::string, ValueId>;

/// Lowers an ONNX model to a Graph, given a static shape for each input. Throws one ModelError that
/// lists all unsupported nodes.
Graph import_graph(const File& file, std::span<const Shape> input_shapes,
                   const FindCustom& find_custom = {}, TensorNames* names = nullptr);

}  // namespace framejet::onnx
