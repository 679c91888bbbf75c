#include "model/sized_import.hpp"

#include <algorithm>

#include "base/tensor/layout.hpp"
#include "framejet/error.hpp"
#include "model/input_shapes.hpp"

namespace framejet {
namespace {

/// Rounds the dynamic heights and widths up to multiples of `stride`.
std::vector<Shape> in_multiples(const onnx::File& file, std::vector<Shape> shapes, int stride) {
  constexpr int kMaxColours = 4;
  constexpr int kMaxPixels = 1 << 16;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const std::optional<Shape>& declared = file.inputs[i].shape;
    if (!declared || (declared->size() != 4 && file.inputs[i].name != "pixel_mask")) {
      continue;
    }
    for (std::size_t axis = 1; axis < declared->size(); ++axis) {
      std::int64_t& extent = shapes[i][axis];
      if ((*declared)[axis] == onnx::kOpenExtent && extent > kMaxColours && extent < kMaxPixels) {
        extent = round_up(extent, stride);
      }
    }
  }
  return shapes;
}

bool can_import(const onnx::File& file, const std::vector<Shape>& shapes,
                const onnx::FindCustom& find_custom) {
  try {
    onnx::import_graph(file, shapes, find_custom);
    return true;
  } catch (const ModelError&) {
    return false;
  }
}

/// Throws a ConfigError if a size rounded up to 32 or 64 imports. ONNX does not record the stride.
void blame_strides(const onnx::File& file, const ShapeRequest& request,
                   const std::vector<Shape>& shapes, const onnx::FindCustom& find_custom) {
  for (const int stride : {32, 64}) {
    const std::vector<Shape> rounder = in_multiples(file, shapes, stride);
    if (rounder == shapes || !can_import(file, rounder, find_custom)) {
      continue;
    }
    const std::size_t i = std::ranges::mismatch(shapes, rounder).in1 - shapes.begin();
    const std::string& name = file.inputs[i].name;
    if (const std::optional<Size> size = request.image_size;
        size && !request.shapes.contains(name)) {
      throw ConfigError(
          "its strides do not fit a preprocess.size of [{}, {}]: use multiples of {}, such as "
          "[{}, {}]",
          size->width, size->height, stride, round_up(size->width, stride),
          round_up(size->height, stride));
    }
    throw ConfigError("its strides do not fit '{}' of {}: use multiples of {}, such as {}", name,
                      to_string(shapes[i]), stride, to_string(rounder[i]));
  }
}

}  // namespace

Model import_sized(const onnx::File& file, const ShapeRequest& request,
                   std::optional<Size> default_size, const onnx::FindCustom& find_custom) {
  const std::vector<Shape> shapes = fix_input_shapes(file.inputs, request, default_size);
  try {
    Model model{.metadata = file.metadata};
    model.graph = onnx::import_graph(file, shapes, find_custom, &model.tensor_names);
    return model;
  } catch (const ModelError&) {
    blame_strides(file, request, shapes, find_custom);
    throw;
  }
}

}  // namespace framejet
