#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "graph/onnx/file.hpp"

namespace framejet::onnx {

/// `input_shapes` are fixed, one for each of the file's inputs. Nodes that cannot be imported give
/// one ModelError that lists them all.
Graph import_graph(const File& file, std::span<const Shape> input_shapes);

/// The ONNX operators that can be imported, in alphabetical order.
std::vector<std::string_view> supported_operators();

}  // namespace framejet::onnx
