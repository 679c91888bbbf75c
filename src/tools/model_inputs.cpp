#include "tools/model_inputs.hpp"

#include <algorithm>
#include <random>

#include "base/log.hpp"
#include "framejet/error.hpp"
#include "inference/describe_model.hpp"
#include "media/reader.hpp"
#include "tasks/stage_plan.hpp"
#include "tasks/task_table.hpp"

namespace framejet {
namespace {

using InputSpec = InputBuilder::InputSpec;

std::vector<InputSpec> planned_specs(const StagePlan& plan) {
  std::vector<InputSpec> specs(plan.fixed_inputs.size() + 1);
  specs[plan.picture_input] = {{}, plan.port, plan.preprocessing};
  for (const auto& [position, tensor] : plan.fixed_inputs) {
    specs[position].fixed = tensor;
  }
  return specs;
}

InputSpec default_spec(const TensorInfo& input, const PreprocessOptions& options) {
  try {
    const ImagePort port = image_port(input.type);
    return {{}, port, preprocessing_for(kStretchToUnit, port, options)};
  } catch (const ModelError& error) {
    throw ModelError("a frame cannot feed the input '{}' ({}); give tensors with --input",
                     input.name, error.what());
  }
}

std::vector<InputSpec> specs_for(const ModelDescription& model, const StageConfig& stage) {
  try {
    return planned_specs(plan_inputs(model, stage));
  } catch (const Error&) {
    if (!stage.format.empty() && !tracks_targets(stage.format)) {
      throw;
    }
  }
  log::warning(
      "the model has no known format, so what --set leaves open is RGB, stretched, 0 to 1");
  std::vector<InputSpec> specs;
  for (const TensorInfo& input : model.inputs) {
    specs.push_back(default_spec(input, stage.preprocess));
  }
  return specs;
}

Tensor sample_input(const InputSpec& feed, const Region& region) {
  Tensor input(feed.port->type);
  sample(region, *feed.port, feed.preprocessing, input);
  return input;
}

}  // namespace

Tensor random_input(const TensorType& type) {
  Tensor tensor({DataType::kFloat32, type.shape});
  std::minstd_rand generator;
  std::uniform_real_distribution<float> distribution(0, is_float(type.element) ? 1 : 100);
  std::ranges::generate(tensor.values<float>(), [&] { return distribution(generator); });
  return tensor.cast(type.element);
}

Item random_item(const Graph& graph) {
  Item item;
  for (const Port& input : graph.inputs) {
    item.push_back(random_input(graph.type(input.value)));
  }
  return item;
}

void upload_input(const Tensor& tensor, const Binding& input, int batch, cuda::Stream& stream) {
  std::vector<std::byte> item(input.item_bytes());
  scatter(tensor, input.layout, item.data());
  for (int i = 0; i < batch; ++i) {
    stream.copy(input.data + i * item.size(), item.data(), item.size());
  }
  stream.synchronize();
}

InputBuilder::InputBuilder(const Model& model, const StageConfig& stage)
    : specs_(specs_for(describe_model(model), stage)) {}

Item InputBuilder::feed(const Picture& whole) const {
  Item item(specs_.size());
  std::ranges::transform(specs_, item.begin(), [&](const InputSpec& one) {
    return one.port ? sample_input(one, fit_picture(whole, one.port->size, one.preprocessing.fit))
                    : one.fixed;
  });
  return item;
}

Item InputBuilder::feed(const Region& crop) const {
  Item item(specs_.size());
  std::ranges::transform(specs_, item.begin(), [&](const InputSpec& one) {
    return one.port ? sample_input(one, crop) : one.fixed;
  });
  return item;
}

std::vector<Item> inputs_from_frames(const Model& model, const StageConfig& stage,
                                     const std::string& source, int count) {
  const InputBuilder builder(model, stage);
  std::vector<Item> items;
  for (const MediaSource& media : find_sources(source)) {
    const std::unique_ptr<Reader> reader =
        std::ssize(items) < count ? open_reader(media, {}) : nullptr;
    for (std::optional<Frame> frame; std::ssize(items) < count && (frame = reader->read());) {
      items.push_back(builder.feed(frame->picture));
    }
  }
  if (items.empty()) {
    throw SourceError("{}: it has no frame", source);
  }
  return items;
}

}  // namespace framejet
