#include "model/model.hpp"

#include <functional>

#include "core/text.hpp"
#include "framejet/error.hpp"
#include "graph/onnx/import.hpp"
#include "model/detr.hpp"
#include "model/foreign_formats.hpp"
#include "model/input_shapes.hpp"
#include "model/model_folder.hpp"
#include "model/plugins.hpp"

namespace framejet {
namespace {

constexpr std::int64_t kMaxConfigBytes = 16 << 20;

/// What `read` gives. If it fails on a file of another format, the error says what to do.
template <typename Read>
auto read_or_explain(const ModelFolder& folder, Read read) {
  try {
    return read();
  } catch (const ModelError&) {
    if (const std::optional<std::string_view> advice =
            explain_foreign_format(folder.model_path())) {
      throw ModelError("{}", *advice);
    }
    throw;
  }
}

Model load_onnx(const ModelFolder& folder, const ShapeRequest& request,
                const onnx::FindCustom& find_custom) {
  const onnx::File file = read_or_explain(folder, [&] {
    return onnx::parse_file(folder.read_model(onnx::kMaxFileBytes),
                            std::bind_front(&ModelFolder::read_part, &folder));
  });
  const auto size = file.metadata.find("imgsz");
  const std::vector<Shape> shapes =
      fix_input_shapes(file.inputs, request,
                       size == file.metadata.end() ? std::nullopt : parse_image_size(size->second));
  return {.graph = onnx::import_graph(file, shapes, find_custom), .metadata = file.metadata};
}

Model load_weights(const ModelFolder& folder, const ShapeRequest& request) {
  const Safetensors weights = read_or_explain(
      folder, [&] { return Safetensors(folder.read_model(Safetensors::kMaxBytes)); });
  const NetworkConfig config(read_text_file(folder.companion("config.json"), kMaxConfigBytes));
  if (config.text("model_type") != "detr") {
    throw ModelError(
        "config.json: model_type is {}, but only detr is built from weights: export the model to "
        "ONNX, as with `optimum-cli export onnx`",
        config.text("model_type", "missing"));
  }
  return build_detr(weights, config, request);
}

}  // namespace

Model load_model(const std::string& location, const ShapeRequest& request,
                 std::span<const std::string> plugins) {
  try {
    const ModelFolder folder(location);
    Model model = location.ends_with(".safetensors")
                      ? load_weights(folder, request)
                      : load_onnx(folder, request, load_plugins(plugins));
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

Model open_model(const std::string& location, const EngineOptions& options,
                 std::optional<Size> image_size) {
  check_values(options);
  Model model = load_model(location, {options.shapes, image_size}, options.plugins);
  model.options = options;
  return model;
}

}  // namespace framejet
