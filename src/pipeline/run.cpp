#include "pipeline/run.hpp"

#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/tensor/layout.hpp"
#include "cascade/rule_lookup.hpp"
#include "config/config_check.hpp"
#include "cuda/gpu.hpp"
#include "engine/gpu_warm_up.hpp"
#include "framejet/error.hpp"
#include "framejet/json.hpp"
#include "pipeline/devices.hpp"
#include "sources/inlet.hpp"
#include "sources/run_sizes.hpp"

namespace framejet {
namespace {

bool writes_to_terminal(std::span<const Target> targets) {
  return isatty(STDOUT_FILENO) != 0 &&
         std::ranges::count(targets, kStandardOutput, &Target::pattern) > 0;
}

/// Whatever a pushed source has taken and not put out was dropped.
void close_inlet(Member& member) {
  if (const std::shared_ptr<Inlet>& inlet = member.source.inlet) {
    member.state.update([taken = inlet->close()](SourceWork& work, SourceStatus&) {
      work.summary.dropped_frames = taken - work.summary.frames - work.summary.skipped_frames;
    });
  }
}

}  // namespace

Run::Run(PipelineConfig config, RunParts parts)
    : meter_(parts.joules),
      config_(std::move(config)),
      parts_(std::move(parts)),
      results_(config_.lockstep, config_.pixels),
      roster_(
          [this](Member& member) {
            control_.attempt([&] { run_source_alone(member); });
            close_inlet(member);
          },
          [this] { results_.close(); }),
      on_stop_(control_.stop_token(), [this] { roster_.stop(); }) {
  check_config(config_);
  check_named_decoders(config_.ffmpeg_decoder);
  SourceList list = list_sources(config_.sources, parts_.find_sources);
  std::stable_partition(list.found.begin(), list.found.end(), may_never_end);
  for (const SourceList::Missing& missing : list.missing) {
    log::error("{}", missing.error);
  }
  OutputPlan plan(config_, list.found);
  plan.check_not_in_use(list.found);
  try {
    prepare(list, std::move(plan));
  } catch (const ConfigError&) {  // A usage error writes nothing.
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

void Run::prepare(const SourceList& list, OutputPlan plan) {
  if (list.found.empty() && !config_.awaits_sources()) {
    enrol_missing(list);
    roster_.close_when_idle();
    return;
  }
  const std::vector<Device> devices =
      config_.devices.empty() ? std::vector{Device()} : config_.devices;
  const GpuWarmUp warm_up(first_device(config_.stages, devices.front()));
  Models models = load_stages();
  for (const RuleConfig& rule : config_.rules) {
    rules_.push_back(look_up(rule, *tree_));
  }
  warm_up.wait();
  for (const Device& device : devices) {
    sites_.emplace_back(*tree_, device, config_);
  }
  outputs_.emplace(std::move(plan), *tree_, control_.stop_token());
  // Decoders open at about ten a second, so they do it while the models are built.
  enrol(list);
  build_sites(std::move(models), list.found);
}

bool Run::reopen_outputs() {
  if (!outputs_ || !outputs_->is_live()) {
    return false;
  }
  outputs_->reopen_text_files();
  return true;
}

/// In the order of the tree, which it plants.
Run::Models Run::load_stages() {
  Models models;
  std::vector<ModelTraits> traits(config_.stages.size());
  for (const int position : parents_first(config_.stages)) {
    traits[position] =
        models.emplace_back(parts_.load_stage_model(config_.stages[position]))->traits;
  }
  tree_.emplace(config_, traits);
  return models;
}

void Run::enrol(const SourceList& list) {
  int most_files = 0;
  for (const Site& site : sites_) {
    const std::shared_ptr<cuda::Gpu>& gpu = site.gpu();
    most_files += max_open_files(usable_cores() / site_count(config_),
                                 gpu ? std::optional(gpu->info().memory_bytes) : std::nullopt);
  }
  const std::vector<Source>& sources = list.found;
  first_sources_ = static_cast<int>(
      std::min(std::ssize(sources), std::ranges::count_if(sources, may_never_end) + most_files));
  meter_.expect(static_cast<int>(sources.size()), first_sources_,
                config_.progress && !writes_to_terminal(outputs_->targets()));
  paced_files_open_.emplace(std::ranges::count_if(sources, is_paced_file));
  roster_.set_most_files(most_files);

  int enrolled = 0;
  try {
    for (const Source& source : sources) {
      const auto origin =
          enrolled < first_sources_ ? Member::Origin::kFirst : Member::Origin::kQueued;
      if (!roster_.add(std::make_shared<Member>(source, rules_for(source.config), origin))) {
        control_.throw_if_failed();
      }
      ++enrolled;
    }
  } catch (...) {
    paced_files_open_->count_down(
        std::count_if(sources.begin() + enrolled, sources.end(), is_paced_file));
    throw;
  }
  enrol_missing(list);
  if (!config_.awaits_sources()) {
    roster_.close_when_idle();
  }
}

void Run::enrol_missing(const SourceList& list) {
  for (const SourceList::Missing& missing : list.missing) {
    auto member =
        std::make_shared<Member>(Source{.media = {.name = missing.uri}, .name = missing.name},
                                 std::vector<Rule>(), Member::Origin::kMissing);
    member->state.update(
        [&](SourceWork& work, SourceStatus&) { work.summary.error = missing.error; });
    member->state.end();
    roster_.add(member);
  }
}

void Run::build_sites(Models models, const std::vector<Source>& sources) {
  // Building uses a model up, so each further site or attempt loads it again.
  const auto load = [&](const StageNode& node) {
    std::optional<LoadedModel> model = std::exchange(models[node.index], std::nullopt);
    return model ? *std::move(model) : parts_.load_stage_model(node.config);
  };
  for (Site& site : sites_) {
    site.build(load, sources, control_);
  }
}

std::vector<Rule> Run::rules_for(const SourceConfig& source) const {
  std::vector<Rule> rules;
  std::ranges::copy_if(rules_, std::back_inserter(rules), [&](const Rule& rule) {
    return applies_to(rule.config.sources, source) && runs_on(tree_->at(rule.config.stage), source);
  });
  return rules;
}

int Run::place(Member& member) {
  const std::scoped_lock lock(placing_mutex_);
  int open_sources = 1;
  if (sites_.size() == 1) {  // Asking each of many sources for its load would take long.
    member.site = 0;
    open_sources = roster_.running_count();
  } else {
    std::vector<double> loads(sites_.size());
    std::vector<int> counts(sites_.size());
    for (const std::shared_ptr<Member>& other : roster_.running()) {
      if (const int site = other->site; site >= 0) {
        loads[site] += other->state.load();
        ++counts[site];
      }
    }
    member.site = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    open_sources += counts[member.site];
  }
  member.state.update(
      [&](SourceWork&, SourceStatus& status) { status.device = sites_[member.site].name(); });
  return std::max<int>(open_sources, divide_up(first_sources_, site_count(config_)));
}

void Run::run_source(Member& member) {
  const Source& source = member.source;
  const int open_sources = place(member);
  Site& site = sites_[member.site];
  std::optional<SourceRun> source_run;
  control_.attempt([&] {
    ReadOptions options = site.read_options(source, open_sources);
    options.on_spent_decoder = std::bind_front(&Run::put_aside, this);
    source_run.emplace(member, parts_.open_reader, std::move(options),
                       RunCommons{control_, meter_, journal_, *outputs_, results_, config_.pixels},
                       config_.max_frames);
  });
  if (member.origin == Member::Origin::kFirst && is_paced_file(source)) {
    // Opening a decoder stalls the others, and a file that has begun to play cannot wait.
    paced_files_open_->arrive_and_wait();
  }
  {
    std::unique_lock lock(start_mutex_);
    start_changed_.wait(lock, member.stop.get_token(), [&] { return has_started_; });
  }
  if (source_run && !member.stop.stop_requested()) {
    Cascade::Setup setup = site.cascade_for(source, source_run->is_live(), open_sources);
    if (source_run->is_live()) {
      setup.grace = {member.stop.get_token(), parts_.stop_grace};
    }
    source_run->run(setup, *tree_);
  }
}

/// The limits on threads and open files are no reason to end the sources that have theirs.
void Run::run_source_alone(Member& member) {
  try {
    run_source(member);
  } catch (const std::system_error& error) {
    const std::string message = fmt::format("{}: {}", member.source.name, error.what());
    log::error("{}", message);
    member.state.update([&](SourceWork& work, SourceStatus&) { work.summary.error = message; });
  }
}

void Run::put_aside(std::shared_ptr<void> spent_decoder) {
  if (control_.is_stopping()) {
    const std::scoped_lock lock(spent_mutex_);
    spent_decoders_.push_back(std::move(spent_decoder));
  }
}

void Run::start() {
  const std::scoped_lock lock(start_mutex_);
  if (!std::exchange(has_started_, true)) {
    if (outputs_ && !control_.is_stopping()) {
      control_.attempt([&] { outputs_->start(); });
    }
    meter_.start();
    start_changed_.notify_all();
  }
}

void Run::join() {
  results_.close();
  start();
  roster_.join();
}

std::optional<Record> Run::next_record() {
  start();
  std::optional<Record> record = results_.pop();
  if (record) {
    loans_.note(*record);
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
  loans_.call_in(0);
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

std::vector<StageWork> Run::stage_work() const {
  std::vector<StageWork> works;
  for (const Site& site : sites_) {
    site.add_work_to(works);
  }
  return works;
}

Summary Run::summarise() {
  std::vector<SourceWork> works;
  std::ranges::transform(
      roster_.members(), std::back_inserter(works),
      [](const std::shared_ptr<Member>& member) { return member->state.work(); });
  std::vector<StageDevices> devices;
  for (const Site& site : sites_) {
    std::ranges::copy(site.devices(), std::back_inserter(devices));
  }
  Summary summary = meter_.summarise(works, stage_work());
  summary.device = describe_devices(devices);
  if (outputs_) {
    summary.outputs = outputs_->summaries();
  }
  return summary;
}

}  // namespace framejet
