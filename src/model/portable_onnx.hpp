#pragma once

// Writes a model as one self-contained ONNX file.

#include <string>
#include <string_view>

#include "compiler/ir/graph.hpp"
#include "compiler/onnx/file.hpp"
#include "model/hf_settings.hpp"

namespace framejet {

/// Copies an ONNX file, inlining its external weights and replacing its metadata. Everything else
/// is kept, even fields that this release cannot read. Throws a ModelError past protobuf's 2 GiB.
std::string portable_onnx(std::string_view bytes, const onnx::WeightsReader& read_weights,
                          const ModelMetadata& metadata);

/// Exports `graph`, keeping the names and declared types of its inputs and outputs.
std::string portable_onnx(const Graph& graph, const ModelMetadata& metadata);

}  // namespace framejet
