#include "pipeline/run.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "cuda/gpu.hpp"
#include "engine/backend.hpp"
#include "engine/gpu_warm_up.hpp"
#include "framejet/error.hpp"
#include "framejet/json.hpp"
#include "pipeline/config_check.hpp"
#include "pipeline/run_sizes.hpp"

namespace framejet {
namespace {

Decoder decoder_for(DecodeMode mode) {
  switch (mode) {
    case DecodeMode::kHardware:
      return Decoder::kHardware;
    case DecodeMode::kSoftware:
      return Decoder::kSoftware;
    default:
      return Decoder::kAuto;
  }
}

bool writes_to_terminal(std::span<const Target> targets) {
  return isatty(STDOUT_FILENO) != 0 &&
         std::ranges::count(targets, kStandardOutput, &Target::pattern) > 0;
}

}  // namespace

Run::Run(PipelineConfig config, RunParts parts)
    : config_(std::move(config)), parts_(std::move(parts)) {
  check_config(config_);
  const Device device = shared_device(config_);
  find_sources();
  OutputPlan plan(config_, sources_);
  if (sources_.empty()) {
    results_.close();
    return;
  }
  const GpuWarmUp warm_up(device);
  std::vector<LoadedModel> makers = load_stages(device);
  warm_up.wait();
  std::vector<std::string> models;
  std::ranges::transform(config_.stages, std::back_inserter(models), &StageConfig::model);
  gpu_ = select_gpu(device, models);
  if (config_.decode == DecodeMode::kHardware && !gpu_) {
    throw ConfigError("hardware decoding needs the stages to run on a GPU");
  }
  outputs_.emplace(std::move(plan), config_.stages, gpu_);
  try {
    // Decoders open at about ten a second, so they do it while the models are built.
    start_lanes();
    build_stages(std::move(makers));
  } catch (...) {
    stop();
    join_lanes();
    throw;
  }
}

Run::~Run() {
  stop();
  join_lanes();
}

void Run::find_sources() {
  SourceList list = list_sources(config_.sources, parts_.find_sources);
  sources_ = std::move(list.found);
  std::stable_partition(sources_.begin(), sources_.end(), is_stream);
  for (const Source& source : sources_) {
    work_.push_back({.summary = {.name = source.name}});
  }
  for (const SourceList::Missing& missing : list.missing) {
    log::error("{}", missing.error);
    work_.push_back({.summary = {.name = missing.name, .error = missing.error}});
  }
}

std::vector<LoadedModel> Run::load_stages(const Device& device) const {
  std::vector<LoadedModel> makers;
  for (StageConfig stage : config_.stages) {
    stage.engine.device = device;
    makers.push_back(parts_.load_stage_model(stage));
  }
  return makers;
}

void Run::start_lanes() {
  const auto gpu_bytes = gpu_ ? std::optional(gpu_->info().memory_bytes) : std::nullopt;
  const std::int64_t most_lanes =
      std::ranges::count_if(sources_, is_stream) + max_open_files(usable_cores(), gpu_bytes);
  lane_count_ = static_cast<int>(std::min(std::ssize(sources_), most_lanes));
  meter_.expect(static_cast<int>(sources_.size()), lane_count_,
                config_.progress && !writes_to_terminal(outputs_->targets()));
  next_source_ = lane_count_;
  running_lanes_ = lane_count_;
  for (int lane = 0; lane < lane_count_; ++lane) {
    lanes_.emplace_back([this, lane] { run_lane(lane); });
  }
}

void Run::build_stages(std::vector<LoadedModel> makers) {
  for (std::size_t i = 0; i < makers.size(); ++i) {
    const StageConfig& stage = config_.stages[i];
    std::vector<Source> its_sources;
    std::ranges::copy_if(sources_, std::back_inserter(its_sources),
                         [&](const Source& source) { return runs_on(stage, source.config); });
    const float least_score =
        stage.track ? ByteTracker::least_useful_score(stage.score) : stage.score;
    const int batch = default_batch(its_sources, config_.max_frames);
    stages_.emplace_back(stage, makers[i].traits, makers[i].build({gpu_, least_score, batch}),
                         control_);
  }
}

void Run::run_lane(std::size_t first_source) {
  for (std::size_t index = first_source; index < sources_.size() && !control_.is_stopping();
       index = next_source_++) {
    control_.attempt([&] { run_source(index, index == first_source); });
  }
  if (--running_lanes_ == 0) {
    results_.close();
  }
}

void Run::run_source(std::size_t index, bool is_first) {
  const Source& source = sources_[index];
  const ReadOptions options{
      .gpu = gpu_,
      .decoder = decoder_for(config_.decode),
      .software_threads = decoder_threads(usable_cores(), lane_count_, gpu_ != nullptr),
      .from_seconds = source.config.from_seconds,
      .to_seconds = source.config.to_seconds,
      .stop = control_.stop_token()};
  SourceRun source_run(
      source, [&] { return parts_.open_reader(source.media, options); },
      {control_, meter_, *outputs_, results_, config_.max_frames}, work_[index]);
  if (is_first) {
    meter_.first_source_opened();
    started_.wait();
  }

  std::vector<Stage*> stages;
  int slots = 1;
  int max_batch = 1;
  for (Stage& stage : stages_) {
    if (runs_on(stage.config(), source.config)) {
      stages.push_back(&stage);
      slots = std::max(slots, stage.detector().slots());
      max_batch = std::max(max_batch, stage.detector().max_batch());
    }
  }
  source_run.run(std::move(stages), credits_for(lane_count_, slots, max_batch));
}

void Run::start() {
  std::call_once(starting_, [&] {
    meter_.start();
    started_.count_down();
  });
}

void Run::join_lanes() {
  results_.close();
  start();
  lanes_.clear();
}

std::optional<FrameResult> Run::next() {
  start();
  std::optional<FrameResult> result = results_.pop();
  if (!result) {
    finish();
  }
  return result;
}

Summary Run::finish() {
  if (!summary_) {
    join_lanes();
    if (outputs_) {
      control_.attempt([&] { outputs_->finish(); });
    }
    summary_ = summarise();
    control_.throw_if_failed();
    if (!config_.stats.empty()) {
      control_.attempt([&] {
        LineFile file(config_.stats);
        file.append(to_json(*summary_) + '\n');
        file.close();
      });
    }
  }
  control_.throw_if_failed();
  return *summary_;
}

Summary Run::summarise() {
  std::vector<StageWork> stage_work;
  std::ranges::transform(stages_, std::back_inserter(stage_work), &Stage::work);
  Summary summary = meter_.summarise(work_, stage_work);
  summary.stopped = control_.is_stopping();
  if (gpu_) {
    summary.device = fmt::format("cuda:{} ({})", gpu_->index(), gpu_->info().name);
  } else if (!stages_.empty()) {
    summary.device = shared_device(config_).kind == Device::Kind::kReference ? "reference" : "cpu";
  }
  return summary;
}

}  // namespace framejet
