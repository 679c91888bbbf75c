#pragma once

#include "compiler/onnx/import.hpp"
#include "model/model.hpp"

namespace framejet {

/// The metadata's `imgsz`, if it has one that can be read.
std::optional<Size> stated_image_size(const std::map<std::string, std::string>& metadata);

/// Fixes the open extents and imports the graph. If it fails only because the network's strides do
/// not divide the picture, the error is a ConfigError that gives a size that works.
Model import_sized(const onnx::File& file, const ShapeRequest& request,
                   const onnx::FindCustom& find_custom);

}  // namespace framejet
