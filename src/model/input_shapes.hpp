#pragma once

#include <span>
#include <vector>

#include "compiler/onnx/file.hpp"
#include "model/model.hpp"

namespace framejet {

/// A shape without open extents for each input. `default_size` serves for an image where the
/// request gives none. Throws a ConfigError if the request does not fit, or leaves an extent open.
std::vector<Shape> fix_input_shapes(std::span<const onnx::FilePort> inputs,
                                    const ShapeRequest& request, std::optional<Size> default_size);

/// Ultralytics' `imgsz`: "[height, width]", or one number for both.
std::optional<Size> parse_image_size(std::string_view text);

}  // namespace framejet
