#include "pipeline/run.hpp"

#include <unistd.h>

#include <algorithm>

#include "cascade/rule_lookup.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "cuda/gpu.hpp"
#include "engine/gpu_warm_up.hpp"
#include "framejet/error.hpp"
#include "framejet/json.hpp"
#include "pipeline/config_check.hpp"
#include "pipeline/devices.hpp"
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
    : config_(std::move(config)), parts_(std::move(parts)), results_(config_.lockstep) {
  check_config(config_);
  find_sources();
  OutputPlan plan(config_, sources_);
  if (sources_.empty()) {
    results_.close();
    return;
  }
  const GpuWarmUp warm_up(first_device(config_.stages));
  const std::vector<LoadedModel> models = load_stages();
  for (const RuleConfig& rule : config_.rules) {
    rules_.push_back(look_up(rule, *tree_));
  }
  warm_up.wait();
  devices_ = open_devices(*tree_);
  gpu_ = devices_.front().frames;
  if (config_.decode == DecodeMode::kHardware && !gpu_) {
    throw ConfigError("hardware decoding needs the stages to run on a GPU");
  }
  outputs_.emplace(std::move(plan), *tree_, gpu_);
  try {
    // Decoders open at about ten a second, so they do it while the models are built.
    start_lanes();
    build_stages(models);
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
    orders_.emplace_back();
  }
  for (const SourceList::Missing& missing : list.missing) {
    log::error("{}", missing.error);
    work_.push_back({.summary = {.name = missing.name, .error = missing.error}});
  }
}

/// In the order of the tree, which it plants.
std::vector<LoadedModel> Run::load_stages() {
  std::vector<LoadedModel> models;
  std::vector<ModelTraits> traits(config_.stages.size());
  for (const int position : parents_first(config_.stages)) {
    traits[position] =
        models.emplace_back(parts_.load_stage_model(config_.stages[position])).traits;
  }
  tree_.emplace(config_, traits);
  return models;
}

void Run::start_lanes() {
  const auto gpu_bytes = gpu_ ? std::optional(gpu_->info().memory_bytes) : std::nullopt;
  const std::int64_t most_lanes =
      std::ranges::count_if(sources_, is_stream) + max_open_files(usable_cores(), gpu_bytes);
  lane_count_ = static_cast<int>(std::min(std::ssize(sources_), most_lanes));
  constexpr std::int64_t kHostBytesToSpare = std::int64_t{4} << 30;
  free_bytes_ = gpu_ ? gpu_->free_memory_bytes() : kHostBytesToSpare;
  const auto is_video_file = [](const Source& source) {
    return source.media.kind == MediaSource::Kind::kVideo && !is_stream(source);
  };
  if (gpu_ && config_.decode != DecodeMode::kSoftware &&
      std::ranges::any_of(sources_, is_video_file)) {
    decoding_engines_ = count_hardware_decoders(*gpu_);
  }
  meter_.expect(static_cast<int>(sources_.size()), lane_count_,
                config_.progress && !writes_to_terminal(outputs_->targets()));
  paced_sources_open_.emplace(std::ranges::count_if(sources_, is_live));
  next_source_ = lane_count_;
  running_lanes_ = lane_count_;
  for (int lane = 0; lane < lane_count_; ++lane) {
    lanes_.emplace_back([this, lane] { run_lane(lane); });
  }
}

void Run::build_stages(const std::vector<LoadedModel>& models) {
  for (const StageNode& node : tree_->nodes()) {
    std::vector<Source> its_sources;
    std::ranges::copy_if(sources_, std::back_inserter(its_sources),
                         [&](const Source& source) { return runs_on(node, source.config); });
    const float score = node.config.score;
    const bool has_tracker = node.config.track && !node.follows();
    const ModelPlacement placement{
        .gpu = devices_[node.index].model,
        .least_score = has_tracker ? ByteTracker::least_useful_score(score) : score,
        .default_batch = default_batch(node, its_sources, config_.max_frames),
        .is_background = node.is_async(),
        .has_fixed_batch = node.config.engine.batch.has_value()};
    stages_.emplace_back(node, models[node.index].build(placement), devices_[node.index], control_);
  }
}

void Run::run_lane(std::size_t first_source) {
  // Others may be waiting for the first source to open, also in a run that is stopping.
  control_.attempt([&] { run_source(first_source, /*is_first=*/true); });
  for (std::size_t index = next_source_++; index < sources_.size() && !control_.is_stopping();
       index = next_source_++) {
    control_.attempt([&] { run_source(index, /*is_first=*/false); });
  }
  if (--running_lanes_ == 0) {
    results_.close();
  }
}

void Run::run_source(std::size_t index, bool is_first) {
  const Source& source = sources_[index];
  ReadOptions options{
      .gpu = gpu_,
      .decoder = decoder_for(config_.decode),
      .software_threads = decoder_threads(usable_cores(), lane_count_, gpu_ != nullptr),
      .from_seconds = source.config.from_seconds,
      .to_seconds = source.config.to_seconds,
      .stop = control_.stop_token(),
      .realtime = is_live(source)};
  if (!is_stream(source)) {
    share_out_decoders(options, config_, lane_count_, decoding_engines_, free_bytes_);
  }
  SourceRun source_run(
      source, [&] { return parts_.open_reader(source.media, options); },
      {control_, meter_, *outputs_, results_, config_.max_frames, gpu_}, work_[index]);
  if (is_live(source)) {
    // Opening a decoder stalls the others, and a file that has begun to play cannot wait.
    paced_sources_open_->arrive_and_wait();
  }
  if (is_first) {
    meter_.first_source_opened();
    started_.wait();
  }

  if (!control_.is_stopping()) {
    Cascade cascade(cascade_for(source), orders_[index]);
    Reporter reporter(source.name, *tree_, rules_for(source), gpu_);
    source_run.run(cascade, reporter);
  }
}

Cascade::Setup Run::cascade_for(const Source& source) {
  Cascade::Setup setup{
      .tree_size = stages_.size(), .source = name_in_stages(source.config), .gpu = gpu_};
  int slots = 1;
  int max_batch = 1;
  int later_levels = 0;
  for (Stage& stage : stages_) {
    const StageNode& node = stage.node();
    if (!runs_on(node, source.config)) {
      continue;
    }
    setup.stages.push_back(&stage);
    if (node.takes_frames()) {
      slots = std::max(slots, stage.model().slots());
      max_batch = std::max(max_batch, stage.model().max_batch());
    } else if (!node.is_async()) {
      later_levels = std::max(later_levels, node.depth());
    }
  }
  setup.credits =
      config_.lockstep ? Credits() : credits_for(lane_count_, slots, max_batch, later_levels);
  if (is_live(source)) {  // Any more would only wait, and grow old.
    setup.credits.frames = std::min(setup.credits.frames, slots + later_levels + 2);
  }
  return setup;
}

std::vector<Rule> Run::rules_for(const Source& source) const {
  std::vector<Rule> rules;
  std::ranges::copy_if(rules_, std::back_inserter(rules), [&](const Rule& rule) {
    return applies_to(rule.config.sources, source.config) &&
           runs_on(tree_->at(rule.config.stage), source.config);
  });
  return rules;
}

void Run::order(const TargetId& target, const std::optional<Box>& box) {
  check_values(TargetConfig{box});
  const auto source = target.source.empty() && sources_.size() == 1
                          ? sources_.begin()
                          : std::ranges::find(sources_, target.source, &Source::name);
  if (source == sources_.end()) {
    throw ConfigError("a target needs the name of one of the {} sources, not '{}'", sources_.size(),
                      target.source);
  }
  const StageNode* node =
      target.stage.empty() ? tree_->only(&StageNode::follows) : &tree_->at(target.stage);
  if (node == nullptr || !node->follows() || !runs_on(*node, source->config)) {
    throw ConfigError(
        "a target needs the name of a single-object stage that runs on '{}', not '{}'",
        source->name, target.stage);
  }
  if (target.track < 1) {
    throw ConfigError("a target's track counts from 1, so it cannot be {}", target.track);
  }
  orders_[source - sources_.begin()].give(*node, target.track, box);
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

std::optional<Record> Run::next_record() {
  start();
  std::optional<Record> record = results_.pop();
  if (!record) {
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
  summary.device = describe_devices(devices_);
  return summary;
}

}  // namespace framejet
