#include "model/input_shapes.hpp"

#include <algorithm>
#include <charconv>

#include "base/tensor/layout.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

using onnx::FilePort;
using onnx::kOpenExtent;

/// As in "1x3x?x?", where "?" is dynamic.
std::string open_shape_text(const Shape& shape) {
  const auto spell = [](std::int64_t extent) {
    return extent == kOpenExtent ? "?" : std::to_string(extent);
  };
  return shape.empty() ? "scalar" : join(shape, "x", spell);
}

void fill_open(std::int64_t& extent, std::int64_t given) {
  extent = extent == kOpenExtent ? given : extent;
}

void check_names(std::span<const FilePort> inputs, const InputShapes& shapes) {
  for (const auto& entry : shapes) {
    if (std::ranges::count(inputs, entry.first, &FilePort::name) == 0) {
      const std::string names =
          join(inputs, ", ", [](const FilePort& input) { return "'" + input.name + "'"; });
      throw ConfigError("a shape is given for '{}', but the inputs are {}", entry.first, names);
    }
  }
}

/// The input's declared shape, with dynamic extents filled in from the request's entry for it.
Shape requested_shape(const FilePort& input, const ShapeRequest& request) {
  const bool is_demanded = request.shapes.contains(input.name);
  const InputShapes& shapes = is_demanded ? request.shapes : request.fed_shapes;
  const auto given = shapes.find(input.name);
  if (!input.shape) {
    if (given == shapes.end()) {
      throw ConfigError("the input '{0}' has no shape: give one, as in --shape {0}=1x3x640x640",
                        input.name);
    }
    return given->second;
  }
  Shape shape = *input.shape;
  if (given == shapes.end()) {
    return shape;
  }
  for (std::size_t axis = 0; axis < std::min(shape.size(), given->second.size()); ++axis) {
    fill_open(shape[axis], given->second[axis]);
  }
  if (is_demanded ? shape != given->second : shape.size() != given->second.size()) {
    const std::string message =
        fmt::format("the input '{}' is {}, so it cannot be {}", input.name,
                    open_shape_text(*input.shape), to_string(given->second));
    is_demanded ? throw ConfigError("{}", message) : throw ModelError("{}", message);
  }
  return shape;
}

/// Dynamic extents with the same symbolic name are equal, so fixing one fixes the others.
void share_symbols(std::span<const FilePort> inputs, std::vector<Shape>& shapes) {
  std::map<std::string, std::int64_t> extents;
  for (const bool is_learning : {true, false}) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      for (std::size_t axis = 0; axis < inputs[i].symbols.size(); ++axis) {
        const std::string& symbol = inputs[i].symbols[axis];
        if (is_learning && shapes[i][axis] != kOpenExtent && !symbol.empty() && symbol != "?") {
          extents.emplace(symbol, shapes[i][axis]);
        } else if (!is_learning && extents.contains(symbol)) {
          fill_open(shapes[i][axis], extents[symbol]);
        }
      }
    }
  }
}

void fill_image(Shape& shape, Size size) {
  const auto is_colours = [](std::int64_t extent) {
    return extent == 1 || extent == 3 || extent == 4;
  };
  const bool channels_last = !is_colours(shape[1]) && is_colours(shape[3]);
  fill_open(shape[channels_last ? 3 : 1], 3);
  fill_open(shape[channels_last ? 1 : 2], size.height);
  fill_open(shape[channels_last ? 2 : 3], size.width);
}

/// Hugging Face's pixel_mask has the image's height and width, whatever its symbolic names are.
void fill_pixel_mask(std::span<const FilePort> inputs, std::vector<Shape>& shapes) {
  const auto mask = std::ranges::find(inputs, "pixel_mask", &FilePort::name);
  const auto picture =
      std::ranges::find_if(shapes, [](const Shape& one) { return one.size() == 4; });
  if (mask != inputs.end() && picture != shapes.end()) {
    if (Shape& shape = shapes[mask - inputs.begin()]; shape.size() == 3) {
      fill_open(shape[1], (*picture)[2]);
      fill_open(shape[2], (*picture)[3]);
    }
  }
}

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

/// After a failed import, throws a ConfigError that suggests multiples of 32 or 64, if such a size
/// imports. ONNX does not record the network's stride.
void check_strides(const onnx::File& file, const ShapeRequest& request,
                   const std::vector<Shape>& shapes, const onnx::FindCustom& find_custom) {
  for (const int stride : {32, 64}) {
    const std::vector<Shape> rounded = in_multiples(file, shapes, stride);
    if (rounded == shapes || !can_import(file, rounded, find_custom)) {
      continue;
    }
    const std::size_t i = std::ranges::mismatch(shapes, rounded).in1 - shapes.begin();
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
                      to_string(shapes[i]), stride, to_string(rounded[i]));
  }
}

}  // namespace

std::vector<Shape> fix_input_shapes(std::span<const FilePort> inputs, const ShapeRequest& request,
                                    std::optional<Size> default_size) {
  check_names(inputs, request.shapes);
  std::vector<Shape> shapes;
  for (const FilePort& input : inputs) {
    shapes.push_back(requested_shape(input, request));
  }
  share_symbols(inputs, shapes);
  const std::optional<Size> image_size = request.image_size ? request.image_size : default_size;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Shape& shape = shapes[i];
    if (!shape.empty()) {
      fill_open(shape[0], 1);
    }
    if (shape.size() == 4 && image_size) {
      fill_image(shape, *image_size);
    }
  }
  share_symbols(inputs, shapes);
  fill_pixel_mask(inputs, shapes);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = shapes[i];
    if (std::ranges::count(shape, kOpenExtent) > 0) {
      throw ConfigError("the input '{0}' has open extents: give them with --shape {0}={1}",
                        inputs[i].name, open_shape_text(shape));
    }
  }
  return shapes;
}

std::optional<Size> parse_image_size(std::string_view text) {
  std::vector<int> numbers;
  const char* end = text.data() + text.size();
  while (const std::size_t skip = text.find_first_not_of("[](), ") + 1) {
    const auto [stop, error] = std::from_chars(&text[skip - 1], end, numbers.emplace_back());
    if (error != std::errc() || numbers.back() < 1) {
      return std::nullopt;
    }
    text = {stop, end};
  }
  if (numbers.empty() || numbers.size() > 2) {
    return std::nullopt;
  }
  return Size{.width = numbers.back(), .height = numbers.front()};
}

Model import_sized(const onnx::File& file, const ShapeRequest& request,
                   std::optional<Size> default_size, const onnx::FindCustom& find_custom) {
  const std::vector<Shape> shapes = fix_input_shapes(file.inputs, request, default_size);
  try {
    Model model{.metadata = file.metadata};
    model.graph = onnx::import_graph(file, shapes, find_custom, &model.tensor_names);
    return model;
  } catch (const ModelError&) {
    check_strides(file, request, shapes, find_custom);
    throw;
  }
}

}  // namespace framejet
