#include "framejet/pipeline.hpp"

#include "pipeline/run.hpp"

namespace framejet {

Pipeline::Pipeline(const PipelineConfig& config)
    : run_(std::make_unique<Run>(config, RunParts{find_sources, open_reader, load_stage_model})) {}

Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Summary Pipeline::run(const std::function<void(const FrameResult&)>& on_frame) {
  if (on_frame) {
    for (const FrameResult& result : *this) {
      on_frame(result);
    }
  }
  return finish();
}

std::optional<FrameResult> Pipeline::next() { return run_->next(); }

Pipeline::Iterator Pipeline::begin() { return Iterator(*this); }

Summary Pipeline::finish() { return run_->finish(); }

void Pipeline::stop() { run_->stop(); }

}  // namespace framejet
