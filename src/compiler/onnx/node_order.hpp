#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// The nodes and tensors of a File that its outputs depend on. It points into that File.
struct NodeOrder {
  std::vector<const FileNode*> nodes;  ///< In topological order.
  std::unordered_set<std::string_view> needed;
};

/// A topological sort that keeps the file's order where possible; graph editors can leave nodes out
/// of order. Throws a ModelError on a cycle.
NodeOrder order_nodes(const File& body);

}  // namespace framejet::onnx
