#pragma once

// Models as one ONNX file that needs no other.

#include <map>
#include <string>
#include <string_view>

#include "compiler/ir/graph.hpp"
#include "compiler/onnx/file.hpp"

namespace framejet {

using ModelMetadata = std::map<std::string, std::string>;

/// The ONNX file `bytes`, with its external weights taken in and `metadata` in place of its own.
/// All else stays, also what this release cannot read. Throws a ModelError past protobuf's 2 GiB.
std::string portable_onnx(std::string_view bytes, const onnx::WeightsReader& read_weights,
                          const ModelMetadata& metadata);

/// `graph`, with the names and declared types of its ports.
std::string portable_onnx(const Graph& graph, const ModelMetadata& metadata);

}  // namespace framejet
