#include "asking.hpp"

#include "engine/backend.hpp"
#include "framejet/error.hpp"
#include "media/reader.hpp"
#include "preprocess/crops.hpp"

namespace framejet::test {

OpenModel::OpenModel(StageConfig stage, const std::shared_ptr<cuda::Gpu>& gpu, int batch) {
  stage.engine.tuning = Tuning::kOff;
  LoadedModel loaded = load_stage_model(stage);
  traits = loaded.traits;
  model = loaded.build({.gpu = gpu, .least_score = stage.score, .default_batch = batch});
}

AnsweredBatch OpenModel::ask(std::span<const Question> questions) const {
  AnsweredBatch all;
  while (!questions.empty()) {
    const auto count = std::min<std::size_t>(questions.size(), model->max_batch());
    const AnsweredBatch batch = model->answer(0, questions.first(count));
    for (std::size_t i = 0; i < batch.answers.size(); ++i) {
      all.answers.push_back({to_picture(questions[i].region, batch.answers[i].objects),
                             to_picture(questions[i].region, batch.answers[i].attribute)});
    }
    all.sample_seconds += batch.sample_seconds;
    all.infer_seconds += batch.infer_seconds;
    all.decode_seconds += batch.decode_seconds;
    all.bytes_to_host += batch.bytes_to_host;
    questions = questions.subspan(count);
  }
  return all;
}

AnsweredBatch OpenModel::ask_of_frames(std::span<const Frame> frames) const {
  std::vector<Question> questions;
  questions.reserve(frames.size());
  for (const Frame& frame : frames) {
    questions.push_back({fit_picture(frame.picture, traits.input, traits.fit), frame.ready});
  }
  return ask(questions);
}

Frame read_frame(const std::string& path, const std::shared_ptr<cuda::Gpu>& gpu) {
  return open_reader(find_sources(path)[0], {.gpu = gpu})->read().value();
}

bool has_cpu_engine() {
  try {
    return !describe_cpu_runtime().empty();
  } catch (const DeviceError&) {
    return false;
  }
}

}  // namespace framejet::test
