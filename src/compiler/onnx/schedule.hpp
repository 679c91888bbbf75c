#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "compiler/onnx/file.hpp"

namespace framejet::onnx {

/// The part of a model, a subgraph or a function that its outputs depend on. It points into that.
struct Schedule {
  std::vector<const FileNode*> nodes;  ///< Each comes after those that it reads.
  std::unordered_set<std::string_view> needed;
};

/// Keeps the file's order, except that a node that comes too early waits: graph editors leave such.
/// Throws a ModelError if nodes wait in a circle.
Schedule schedule_nodes(const File& body);

}  // namespace framejet::onnx
