#include "model/model.hpp"

#include "model/model_file.hpp"
#include "model/shape_ranges.hpp"

namespace framejet {

Model load_model(const std::string& location, const ShapeRequest& request,
                 std::span<const std::string> plugins) {
  return ModelFile(location, {.plugins = {plugins.begin(), plugins.end()}}).fix_shapes(request);
}

Model open_model(const std::string& location, const EngineOptions& options,
                 std::optional<Size> image_size) {
  return open_model(ModelFile(location, options), options, image_size);
}

Model open_model(const ModelFile& file, const EngineOptions& options,
                 std::optional<Size> image_size) {
  InputShapes shapes = item_shapes(file.options(), RangePoint::kUsual);
  // An explicit image size overrides the shape that an engine file was built for.
  std::erase_if(shapes, [&](const auto& input) {
    return image_size && input.second.size() == 4 && !options.shapes.contains(input.first);
  });
  Model model = file.fix_shapes({shapes, image_size});
  if (const std::optional<BatchRange> batches = batch_range(model.options)) {
    model.options.batch = model.options.batch.value_or(batches->usual);
  }
  return model;
}

}  // namespace framejet
