#include "framejet/image.hpp"

#include "framejet/error.hpp"
#include "media/reader.hpp"
#include "pipeline/config_check.hpp"
#include "vision/sampler.hpp"

namespace framejet {

Tensor read_image(const std::string& path, const TensorType& input,
                  const PreprocessOptions& options) {
  check_values(options);
  const ImagePort port = image_port(input);
  if (options.size.value_or(port.size) != port.size) {
    throw ConfigError("the size {}x{} is not that of the input, {}", options.size->width,
                      options.size->height, to_string(input));
  }
  Preprocessing preprocessing{options.color.value_or(ColorOrder::kRgb),
                              options.fit.value_or(Fit::kStretch), options.pad.value_or(0),
                              options.scale.value_or(1)};
  preprocessing.mean = options.mean.value_or(preprocessing.mean);
  preprocessing.std = options.std.value_or(preprocessing.std);

  const std::unique_ptr<Reader> reader = open_reader({MediaSource::Kind::kImage, path, {path}}, {});
  const std::optional<Frame> frame = reader->read();
  if (!frame) {
    throw SourceError("{}: it holds no picture", path);
  }
  Tensor tensor(input);
  sample(fit_picture(frame->picture, port.size, preprocessing.fit), port, preprocessing, tensor);
  return tensor;
}

}  // namespace framejet
