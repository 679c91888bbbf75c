#pragma once

#include <span>
#include <vector>

#include "compiler/onnx/import.hpp"
#include "model/model.hpp"

namespace framejet {

/// Chooses a static shape for each input. `default_size` applies to images if the request has no
/// size. Throws a ConfigError if the request does not fit, or leaves an extent dynamic.
std::vector<Shape> fix_input_shapes(std::span<const onnx::FilePort> inputs,
                                    const ShapeRequest& request, std::optional<Size> default_size);

/// Parses Ultralytics' `imgsz`: "[height, width]", or one number for both.
std::optional<Size> parse_image_size(std::string_view text);

/// Makes the input shapes static, and imports the graph. If that fails only because the network's
/// stride does not divide the image size, the ConfigError suggests a size that works.
Model import_sized(const onnx::File& file, const ShapeRequest& request,
                   std::optional<Size> default_size, const onnx::FindCustom& find_custom);

}  // namespace framejet
