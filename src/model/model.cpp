#include "model/model.hpp"

#include <functional>

#include "framejet/error.hpp"
#include "graph/onnx/import.hpp"
#include "model/foreign_formats.hpp"
#include "model/input_shapes.hpp"
#include "model/model_folder.hpp"

namespace framejet {
namespace {

onnx::File read_onnx(const ModelFolder& folder) {
  try {
    return onnx::parse_file(folder.read_model(onnx::kMaxFileBytes),
                            std::bind_front(&ModelFolder::read_part, &folder));
  } catch (const ModelError&) {
    if (const std::optional<std::string_view> advice =
            explain_foreign_format(folder.model_path())) {
      throw ModelError("{}", *advice);
    }
    throw;
  }
}

Model load_onnx(const ModelFolder& folder, const ShapeRequest& request) {
  const onnx::File file = read_onnx(folder);
  const auto size = file.metadata.find("imgsz");
  const std::vector<Shape> shapes =
      fix_input_shapes(file.inputs, request,
                       size == file.metadata.end() ? std::nullopt : parse_image_size(size->second));
  return {.graph = onnx::import_graph(file, shapes), .metadata = file.metadata};
}

}  // namespace

Model load_model(const std::string& location, const ShapeRequest& request) {
  try {
    const ModelFolder folder(location);
    Model model = load_onnx(folder, request);
    model.name = location;
    model.path = folder.model_path();
    return model;
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", location, error.what());
  } catch (const std::bad_alloc&) {
    throw ModelError("{}: there is not enough memory to load it", location);
  } catch (const std::runtime_error& error) {  // Ours, and those of the file system.
    throw ModelError("{}: {}", location, error.what());
  }
}

}  // namespace framejet
