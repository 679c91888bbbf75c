#pragma once

#include "compiler/onnx/import.hpp"
#include "model/model.hpp"

namespace framejet {

/// Makes the input shapes static, and imports the graph. If that fails only because the network's
/// stride does not divide the image size, the ConfigError suggests a size that works.
Model import_sized(const onnx::File& file, const ShapeRequest& request,
                   std::optional<Size> default_size, const onnx::FindCustom& find_custom);

}  // namespace framejet
