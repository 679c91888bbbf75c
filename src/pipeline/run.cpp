#include "pipeline/run.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/tensor/layout.hpp"
#include "cascade/rule_lookup.hpp"
#include "config/validation.hpp"
#include "cuda/gpu.hpp"
#include "engine/gpu_warm_up.hpp"
#include "framejet/error.hpp"
#include "framejet/json.hpp"
#include "pipeline/devices.hpp"
#include "pipeline/job_outlook.hpp"
#include "pipeline/run_sizes.hpp"
#include "sources/push_queue.hpp"

namespace framejet {
namespace {

/// A pushed frame that was accepted but never reported counts as dropped.
void close_push_queue(SourceHandle& handle) {
  if (const std::shared_ptr<PushQueue>& push_queue = handle.source.push_queue) {
    handle.state.update([taken = push_queue->close()](SourceStats& stats, SourceStatus&) {
      stats.summary.dropped_frames = taken - stats.summary.frames - stats.summary.skipped_frames;
    });
  }
}

}  // namespace

Run::Run(PipelineConfig config, RunDependencies dependencies)
    : stats_(dependencies.joules),
      config_(std::move(config)),
      dependencies_(std::move(dependencies)),
      results_(config_.lockstep, config_.pixels),
      registry_(
          [this](SourceHandle& handle) {
            control_.attempt([&] { run_source_isolated(handle); });
            close_push_queue(handle);
          },
          [this] { results_.close(); }),
      on_stop_(control_.stop_token(), [this] { registry_.stop(); }) {
  check_config(config_);
  check_named_decoders(config_.ffmpeg_decoder);
  SourceList list = list_sources(config_.sources, dependencies_.find_sources);
  std::stable_partition(list.found.begin(), list.found.end(), may_never_end);
  for (const SourceList::Missing& missing : list.missing) {
    log::error("{}", missing.error);
  }
  OutputPlan plan(config_, list.found);
  plan.check_not_in_use(list.found);
  prepare_resuming(list.found, plan);
  try {
    prepare(list, std::move(plan));
  } catch (const ConfigError&) {  // Skips `conclude`, so that bad usage writes no stats file.
    control_.stop();
    join();
    throw;
  } catch (...) {
    control_.attempt([] { throw; });
    join();
    conclude();
    throw;
  }
}

Run::~Run() {
  const bool has_run = has_started_;
  control_.stop();
  join();
  if (has_run && !summary_) {
    conclude();
  }
}

void Run::prepare_resuming(std::vector<Source>& sources, OutputPlan& plan) {
  const std::string obstacle = why_not_resumable(plan, sources);
  if (config_.resume && !obstacle.empty()) {
    throw ConfigError("cannot resume: {}", obstacle);
  }
  if (!obstacle.empty() || sources.empty()) {
    return;
  }
  resume_log_ = std::make_shared<ResumeLog>(config_, plan);
  if (config_.resume) {
    std::set<std::string> finished;
    for (const Source& source : sources) {
      finished.insert(source.name);
    }
    const std::int64_t skipped =
        earlier_results_.emplace(*resume_log_, plan, sources).skipped_files();
    for (const Source& source : sources) {
      finished.erase(source.name);
    }
    plan.skip(std::move(finished));
    if (skipped > 0) {
      log::info("resuming: {} of the files {} finished already{}", skipped,
                skipped == 1 ? "is" : "are", sources.empty() ? ", which is all of them" : "");
    }
  }
}

void Run::start_outputs() {
  if (earlier_results_) {
    earlier_results_->remove_unfinished_lines();
  }
  if (resume_log_) {
    resume_log_->start(control_.stop_token());
  }
  if (outputs_) {
    outputs_->start();
  }
}

void Run::prepare(const SourceList& list, OutputPlan plan) {
  if (list.found.empty() && !config_.awaits_sources()) {
    register_missing(list);
    registry_.close_when_idle();
    return;
  }
  const std::vector<Device> devices =
      config_.devices.empty() ? std::vector{Device()} : config_.devices;
  const GpuWarmUp warm_up(first_device(config_.stages, devices.front()));
  const Models models = load_stages();
  for (const RuleConfig& rule : config_.rules) {
    rules_.push_back(resolve_rule(rule, *tree_));
  }
  for (const SourceConfig& source : config_.sources) {
    rules_for({.config = source});  // Throws for a rule that does not suit the source.
  }
  warm_up.wait();
  for (const Device& device : devices) {
    replicas_.emplace_back(*tree_, device, config_);
  }
  results_.set_spin(Spin(is_worth_spinning(config_, replicas_.front().gpu() != nullptr)));
  outputs_.emplace(std::move(plan), *tree_, control_.stop_token(),
                   earlier_results_ ? &*earlier_results_ : nullptr);
  // Start the sources now: only about ten decoders open a second, and models can build meanwhile.
  register_sources(list);
  for (DeviceReplica& replica : replicas_) {
    replica.build(models, list.found, control_);
  }
  restore_changes();
}

bool Run::reopen_outputs() {
  if (!outputs_ || !outputs_->is_live()) {
    return false;
  }
  outputs_->reopen_text_files();
  return true;
}

/// Creates `tree_`, and returns the models in the order of its nodes.
Run::Models Run::load_stages() {
  Models models;
  std::vector<ModelTraits> traits(config_.stages.size());
  for (const int position : parents_first(config_.stages)) {
    traits[position] =
        models.emplace_back(dependencies_.load_stage_model(config_.stages[position])).traits;
  }
  tree_.emplace(config_, traits);
  return models;
}

void Run::start() {
  const std::scoped_lock lock(start_mutex_);
  if (!std::exchange(has_started_, true)) {
    if (!control_.is_stopping()) {
      control_.attempt([&] { start_outputs(); });
    }
    stats_.start();
    start_changed_.notify_all();
  }
}

void Run::join() {
  results_.close();
  start();
  registry_.join();
}

std::optional<Record> Run::next_record() {
  start();
  std::optional<Record> record = results_.pop();
  if (record) {
    retained_.note(*record);
  } else {
    finish();
  }
  return record;
}

std::optional<FrameResult> Run::next() {
  while (std::optional<Record> record = next_record()) {
    if (auto* frame = std::get_if<FrameResult>(&*record)) {
      return std::move(*frame);
    }
  }
  return std::nullopt;
}

bool Run::wait_for_record(std::chrono::milliseconds timeout) {
  start();
  return results_.wait(timeout);
}

void Run::ignore_records() {
  results_.ignore();
  start();
}

Summary Run::finish() {
  retained_.release_all_but(0);
  if (!summary_) {
    join();
    conclude();
  }
  control_.throw_if_failed();
  return *summary_;
}

void Run::conclude() {
  if (outputs_) {
    control_.attempt([&] { outputs_->finish(); });
  }
  if (resume_log_) {
    resume_log_->finish();
  }
  summary_ = summarise();
  try {
    control_.throw_if_failed();
    summary_->stopped = control_.is_stopping();
  } catch (const std::exception& error) {
    summary_->error = error.what();
  }
  if (!config_.stats.empty()) {
    control_.attempt([&] {
      const auto file = open_line_file({.path = config_.stats,
                                        .monitor = std::make_shared<OutputMonitor>(config_.stats),
                                        .stop = control_.stop_token()});
      file->push({.lines = to_json(*summary_) + '\n'}, {});
      file->finish();
    });
  }
}

std::vector<StageStats> Run::stage_stats() const {
  std::vector<StageStats> all_stats;
  for (const DeviceReplica& replica : replicas_) {
    std::ranges::transform(replica.stages(), std::back_inserter(all_stats), &Stage::stats);
  }
  return all_stats;
}

Summary Run::summarise() {
  std::vector<SourceStats> all_stats;
  std::ranges::transform(
      registry_.handles(), std::back_inserter(all_stats),
      [](const std::shared_ptr<SourceHandle>& handle) { return handle->state.stats(); });
  std::vector<StageDevices> devices;
  for (const DeviceReplica& replica : replicas_) {
    std::ranges::copy(replica.devices(), std::back_inserter(devices));
  }
  Summary summary = stats_.summarise(all_stats, stage_stats());
  summary.device = describe_devices(devices);
  summary.resumed_files = earlier_results_ ? earlier_results_->skipped_files() : 0;
  if (outputs_) {
    summary.outputs = outputs_->summaries();
  }
  return summary;
}

}  // namespace framejet
