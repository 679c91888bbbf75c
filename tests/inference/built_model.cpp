#include "built_model.hpp"

#include "engine/backend.hpp"
#include "engine/cpu/openvino.hpp"
#include "framejet/error.hpp"
#include "media/reader.hpp"

namespace framejet::test {

BuiltModel::BuiltModel(StageConfig stage, const std::shared_ptr<cuda::Gpu>& gpu, int batch) {
  stage.engine.tuning = Tuning::kOff;
  LoadedModel loaded = load_stage_model(stage);
  traits = loaded.traits;
  model = loaded.build({.gpu = gpu, .min_score = stage.score, .default_batch = batch});
}

BatchResult BuiltModel::infer(std::span<const InferenceRequest> requests) const {
  BatchResult all;
  while (!requests.empty()) {
    const auto count = std::min<std::size_t>(requests.size(), model->max_batch());
    const BatchResult batch = model->infer(0, requests.first(count));
    for (std::size_t i = 0; i < batch.results.size(); ++i) {
      traits.task.to_frame(requests[i].region, all.results.emplace_back(batch.results[i]));
    }
    all.sample_seconds += batch.sample_seconds;
    all.infer_seconds += batch.infer_seconds;
    all.postprocess_seconds += batch.postprocess_seconds;
    all.bytes_to_host += batch.bytes_to_host;
    requests = requests.subspan(count);
  }
  return all;
}

BatchResult BuiltModel::infer_frames(std::span<const Frame> frames) const {
  std::vector<InferenceRequest> requests;
  requests.reserve(frames.size());
  for (const Frame& frame : frames) {
    requests.push_back({fit_picture(frame.picture, traits.input, traits.fit), frame.ready});
  }
  return infer(requests);
}

Frame read_frame(const std::string& path, const std::shared_ptr<cuda::Gpu>& gpu) {
  return open_reader(find_sources(path)[0], {.gpu = gpu})->read().value();
}

bool has_cpu_engine() {
  try {
    openvino::api();
    return true;
  } catch (const DeviceError&) {
    return false;
  }
}

}  // namespace framejet::test
