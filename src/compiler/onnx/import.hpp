#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.hpp"
#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// The operator that a plugin has for a node, or null. It may throw a ModelError.
using FindCustom = std::function<std::shared_ptr<const CustomOperator>(const FileNode&)>;

/// The values of the tensors of a file's main graph.
using TensorNames = std::map<std::string, ValueId>;

/// `input_shapes` are fixed, one for each of the file's inputs. Nodes that cannot be imported give
/// one ModelError that lists them all.
Graph import_graph(const File& file, std::span<const Shape> input_shapes,
                   const FindCustom& find_custom = {}, TensorNames* names = nullptr);

}  // namespace framejet::onnx
