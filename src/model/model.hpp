#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "compiler/ir/graph.hpp"
#include "framejet/engine_options.hpp"
#include "framejet/preprocess.hpp"

namespace framejet {

struct Prebuilt;

struct Model {
  std::string name;  ///< As the user gave it, for messages.
  std::string path;  ///< The file on this machine.
  Graph graph;
  /// ONNX's metadata_props. A network that is built from weights gives its own in the same way:
  /// "format", and "names" as a Python dictionary from class number to name.
  std::map<std::string, std::string> metadata;
  /// Those that it was opened with, over those of an engine file. If they name no precision and
  /// the graph is quantised, it is INT8.
  EngineOptions options;
  std::shared_ptr<const Prebuilt> prebuilt;     ///< An engine file has it.
  std::map<std::string, ValueId> tensor_names;  ///< The model's own, which a calibration goes by.
  bool has_own_scales = false;                  ///< It was quantised before it came to us.
};

/// How to fix the extents that a model leaves open. An open first extent is 1 unless it is given.
struct ShapeRequest {
  InputShapes shapes;
  /// For the open height and width of an image input that is not in `shapes`. If it is empty too,
  /// the metadata's `imgsz` serves.
  std::optional<Size> image_size;
  /// The shapes of the tensors that will be fed. Unlike `shapes`, these are only taken where the
  /// model's extent is open.
  InputShapes fed_shapes;
};

/// Reads an ONNX file, an engine file, or safetensors weights of a known network. `location` is a
/// path or `hf://owner/repo/file`. Throws a ModelError that starts with `location`, or a
/// ConfigError if the request does not fit the model.
Model load_model(const std::string& location, const ShapeRequest& request = {},
                 std::span<const std::string> plugins = {});

/// The same for all that `options` say: their usual shapes and their plugins. `image_size` is as in
/// a ShapeRequest.
Model open_model(const std::string& location, const EngineOptions& options,
                 std::optional<Size> image_size = {});

}  // namespace framejet
