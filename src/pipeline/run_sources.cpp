// The part of Run that registers its sources, places each on a device, and runs it.

#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/log.hpp"
#include "base/tensor/layout.hpp"
#include "pipeline/devices.hpp"
#include "pipeline/pixel_needs.hpp"
#include "pipeline/run.hpp"
#include "pipeline/run_sizes.hpp"

namespace framejet {
namespace {

bool writes_to_terminal(std::span<const SinkSpec> specs) {
  return isatty(STDOUT_FILENO) != 0 &&
         std::ranges::count(specs, kStandardOutput, &SinkSpec::pattern) > 0;
}

}  // namespace

void Run::register_sources(const SourceList& list) {
  int max_files = 0;
  for (const DeviceReplica& replica : replicas_) {
    max_files += replica.max_files();
  }
  const std::vector<Source>& sources = list.found;
  first_sources_ = static_cast<int>(
      std::min(std::ssize(sources), std::ranges::count_if(sources, may_never_end) + max_files));
  stats_.expect(sources, first_sources_,
                config_.progress && !writes_to_terminal(outputs_->specs()));
  paced_files_open_.emplace(std::ranges::count_if(sources, is_paced_file));
  registry_.set_max_files(max_files);

  int registered = 0;
  try {
    for (const Source& source : sources) {
      const auto origin = registered < first_sources_ ? SourceHandle::Origin::kFirst
                                                      : SourceHandle::Origin::kQueued;
      if (!registry_.add(std::make_shared<SourceHandle>(source, rules_for(source), origin))) {
        control_.throw_if_failed();
      }
      ++registered;
    }
  } catch (...) {
    paced_files_open_->count_down(
        std::count_if(sources.begin() + registered, sources.end(), is_paced_file));
    throw;
  }
  register_missing(list);
  if (!config_.awaits_sources()) {
    registry_.close_when_idle();
  }
}

void Run::register_missing(const SourceList& list) {
  for (const SourceList::Missing& missing : list.missing) {
    auto handle =
        std::make_shared<SourceHandle>(Source{.media = {.name = missing.uri}, .name = missing.name},
                                       std::vector<Rule>(), SourceHandle::Origin::kMissing);
    handle->state.set_error(missing.error);
    handle->state.end();
    registry_.add(handle);
  }
}

int Run::assign_replica(SourceHandle& handle) {
  const std::scoped_lock lock(placing_mutex_);
  int open_sources = 1;
  if (replicas_.size() == 1) {  // Skips summing the sources' loads, which is slow for many.
    handle.replica = 0;
    open_sources = registry_.running_count();
  } else {
    std::vector<double> loads(replicas_.size());
    std::vector<int> counts(replicas_.size());
    for (const std::shared_ptr<SourceHandle>& other : registry_.running()) {
      if (const int replica = other->replica; replica >= 0) {
        loads[replica] += other->state.load();
        ++counts[replica];
      }
    }
    handle.replica = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    open_sources += counts[handle.replica];
  }
  handle.state.update([&](SourceStats&, SourceStatus& status) {
    status.device = replicas_[handle.replica].name();
  });
  return std::max<int>(open_sources, divide_up(first_sources_, replica_count(config_)));
}

void Run::run_source(SourceHandle& handle) {
  const Source& source = handle.source;
  handle.take_changed_rules();
  const int open_sources = assign_replica(handle);
  DeviceReplica& replica = replicas_[handle.replica];
  std::optional<SourceRun> source_run;
  control_.attempt([&] {
    ReadOptions options = replica.read_options(source, open_sources);
    options.intervals = intervals_of_pixels(source, handle.rules, *tree_, config_);
    options.cuts_clips =
        config_.redact.empty() && std::ranges::any_of(handle.rules, [](const Rule& rule) {
          return rule.config.clip.has_value();
        });
    options.on_finished_decoder = std::bind_front(&Run::defer_close, this);
    source_run.emplace(
        handle, dependencies_.open_reader, std::move(options),
        RunContext{control_, stats_, event_log_, *outputs_, results_, config_.pixels, resume_log_},
        config_.max_frames);
  });
  if (handle.origin == SourceHandle::Origin::kFirst && is_paced_file(source)) {
    // Opening a decoder stalls the others, so no `realtime` file plays until all are open.
    paced_files_open_->arrive_and_wait();
  }
  {
    std::unique_lock lock(start_mutex_);
    start_changed_.wait(lock, handle.stop.get_token(), [&] { return has_started_; });
  }
  if (source_run && !handle.stop.stop_requested()) {
    handle.take_changed_rules();
    Cascade::Setup setup = replica.cascade_for(source, source_run->is_live(), open_sources);
    setup.make_tracker = dependencies_.make_tracker;
    if (source_run->is_live()) {
      setup.grace = {handle.stop.get_token(), dependencies_.stop_grace};
    }
    source_run->run(setup, *tree_);
  }
}

/// Running out of threads or file descriptors fails only this source.
void Run::run_source_isolated(SourceHandle& handle) {
  try {
    run_source(handle);
    forget_if_complete(handle);
  } catch (const std::system_error& error) {
    const std::string message = fmt::format("{}: {}", handle.source.name, error.what());
    log::error("{}", message);
    handle.state.set_error(message);
  }
}

void Run::defer_close(std::shared_ptr<void> spent_decoder) {
  if (control_.is_stopping()) {
    const std::scoped_lock lock(spent_mutex_);
    spent_decoders_.push_back(std::move(spent_decoder));
  }
}

}  // namespace framejet
