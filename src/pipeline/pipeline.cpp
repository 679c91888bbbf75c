#include "framejet/pipeline.hpp"

#include "base/log.hpp"
#include "pipeline/service.hpp"

namespace framejet {

Pipeline::Pipeline(const PipelineConfig& config)
    : service_(std::make_unique<Service>(
          config, RunDependencies{find_sources, open_reader, load_stage_model})) {}

Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Summary Pipeline::run(const std::function<void(const FrameResult&)>& on_frame,
                      const std::function<void(const Event&)>& on_event) {
  while (const std::optional<Record> record = on_frame || on_event ? next_record() : std::nullopt) {
    if (const auto* frame = std::get_if<FrameResult>(&*record); frame != nullptr && on_frame) {
      on_frame(*frame);
    } else if (frame == nullptr && on_event) {
      on_event(std::get<Event>(*record));
    }
  }
  return service_->run().finish();  // Another thread may still be pushing.
}

std::optional<Record> Pipeline::next_record() { return service_->run().next_record(); }

std::optional<FrameResult> Pipeline::next() { return service_->run().next(); }

bool Pipeline::wait_for_record(std::chrono::milliseconds timeout) {
  return service_->run().wait_for_record(timeout);
}

bool Pipeline::has_record() const { return service_->run().has_record(); }

Pipeline::Iterator Pipeline::begin() { return Iterator(*this); }

void Pipeline::ignore_records() { service_->run().ignore_records(); }

Summary Pipeline::finish() {
  end_pushing();
  return service_->run().finish();
}

std::optional<Summary> Pipeline::summary() const { return service_->run().summary(); }

bool Pipeline::reopen_outputs() { return service_->run().reopen_outputs(); }

void Pipeline::stop() {
  log::stop_waiting_for_reader();
  service_->run().stop();
}

void Pipeline::set_target(const Box& box, const TargetId& target) {
  service_->run().command_target(target, box);
}

void Pipeline::end_target(const TargetId& target) {
  service_->run().command_target(target, std::nullopt);
}

PushResult Pipeline::push(const PushedFrame& frame,
                          std::optional<std::chrono::milliseconds> timeout) {
  return service_->run().push(frame, timeout);
}

void Pipeline::end_pushing(const std::string& source) { service_->run().end_pushing(source); }

void Pipeline::add_source(const SourceConfig& source, const std::vector<RuleConfig>& rules) {
  service_->run().add_source(source, rules);
}

bool Pipeline::remove_source(const std::string& name) {
  return service_->run().remove_source(name);
}

Status Pipeline::status() const { return service_->run().status(); }

std::optional<int> Pipeline::port() const { return service_->port(); }

}  // namespace framejet
