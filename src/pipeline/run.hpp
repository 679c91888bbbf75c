#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <latch>
#include <mutex>

#include "framejet/pipeline.hpp"
#include "pipeline/changes/saved_changes.hpp"
#include "pipeline/device_replica.hpp"
#include "pipeline/source_run.hpp"
#include "server/run_handle.hpp"
#include "sinks/pictures/kept_pixels.hpp"
#include "sinks/resume/earlier_results.hpp"

namespace framejet {

/// How a run finds sources and loads models. Tests pass fakes.
struct RunDependencies {
  FindSources find_sources;
  SourceRun::Open open_reader;
  std::function<decltype(framejet::load_stage_model)> load_stage_model;
  RunStats::Joules joules;
  /// How long a live source's frames in flight may take after a stop.
  std::chrono::milliseconds stop_grace{500};
  MakeTracker make_tracker = make_box_tracker;
};

/// Implements Pipeline, which documents these calls. The SourceRegistry runs each source on one
/// DeviceReplica, and all sources write to the same outputs.
class Run final : public RunHandle {
 public:
  Run(PipelineConfig config, RunDependencies dependencies);
  ~Run() override;

  std::optional<Record> next_record();
  std::optional<FrameResult> next();
  bool wait_for_record(std::chrono::milliseconds timeout);
  bool has_record() { return results_.has_any(); }
  void ignore_records();
  Summary finish();
  const std::optional<Summary>& summary() const { return summary_; }
  void stop() { control_.stop(); }
  bool reopen_outputs();
  /// Empty if no output is an event store.
  std::string store_path() const {
    return outputs_ && outputs_->store() != nullptr ? outputs_->store()->path() : "";
  }

  // In run_commands.cpp.
  PushResult push(const PushedFrame& frame, std::optional<std::chrono::milliseconds> timeout = {});
  void end_pushing(const std::string& source = {});

  /// Sets a single-object tracker's target, or ends it if `box` is empty.
  void command_target(const TargetId& target, const std::optional<Box>& box);
  Status status() const override;
  std::string add_source(const SourceConfig& source, const std::vector<RuleConfig>& rules) override;
  bool remove_source(const std::string& name) override;
  bool visit_next_frame(const std::string& source, std::chrono::milliseconds timeout,
                        const FrameVisitor& visit) override;
  void set_keep_ratio(const std::string& source, double share) override;

  // In changes/run_rules.cpp.
  std::vector<RuleConfig> rules(const std::string& source) const override;
  bool set_rule(const RuleConfig& rule, const std::string& source) override;
  bool remove_rule(const std::string& name, const std::string& source) override;

 private:
  using Models = std::vector<LoadedModel>;

  /// Makes the log for `--resume`. If this run resumes, it removes what is finished from `sources`.
  void prepare_resuming(std::vector<Source>& sources, OutputPlan& plan);
  void start_outputs();
  void prepare(const SourceList& list, OutputPlan plan);
  Models load_stages();
  void start();
  void join();
  std::vector<StageStats> stage_stats() const;
  Summary summarise();
  void conclude();

  // In run_sources.cpp.
  void register_sources(const SourceList& list);
  void register_missing(const SourceList& list);
  void run_source(SourceHandle& handle);
  void run_source_isolated(SourceHandle& handle);
  /// Puts the source on the least loaded replica. Returns how many sources will share that replica.
  int assign_replica(SourceHandle& handle);
  /// After a stop, keeps a finished decoder open, so that outputs need not wait for it to close.
  void defer_close(std::shared_ptr<void> spent_decoder);

  // In changes/run_restore.cpp.
  void restore_changes();
  /// Lets a program or a script add the same camera after each start.
  void remove_restored_twin(const Source& source);
  /// A source that has come to its own end is not analysed again after a restart.
  void forget_if_complete(SourceHandle& handle);

  std::vector<Rule> resolve_own_rules(std::span<const RuleConfig> configs) const;

  // Once other threads can call the run, these need `changes_mutex_`.

  /// The run's rules that watch `source`, followed by its own. Throws a ConfigError if one of them
  /// does not suit it.
  std::vector<Rule> rules_for(const Source& source, std::span<const Rule> own_rules = {}) const;
  /// The added source that came with the rule. Null if the rule is the whole run's, or is unknown.
  std::shared_ptr<SourceHandle> owner_of_rule(const std::string& name,
                                              const std::string& source) const;
  void check_run_rule(const Rule& rule) const;
  bool put_rule(RuleConfig config, SourceHandle* owner);
  bool erase_rule(const std::string& name, SourceHandle* owner);
  /// Gives each source its rules as they are now, and saves the one that has changed.
  void post_rules(const std::string& changed, const SourceHandle* owner);

  void forget(const SourceHandle& handle);
  /// An empty name selects all pushed sources.
  SourceRegistry::Handles pushed_sources(const std::string& name) const;

  RunStats stats_;
  PipelineConfig config_;
  RunDependencies dependencies_;
  RunControl control_;
  EventLog event_log_;
  std::optional<StageTree> tree_;
  std::vector<Rule> rules_;
  std::shared_ptr<ResumeLog> resume_log_;
  std::optional<EarlierResults> earlier_results_;
  std::optional<Outputs> outputs_;
  std::optional<SavedChanges> saved_changes_;  ///< Set in a live run with a store.
  ResultQueue results_;
  RetainedFrames retained_;
  std::deque<DeviceReplica> replicas_;  ///< Their stages exist once the run has started.

  int first_sources_ = 0;  ///< How many sources open at the start.
  std::optional<std::latch> paced_files_open_;
  std::mutex start_mutex_;
  std::condition_variable_any start_changed_;
  bool has_started_ = false;
  std::mutex placing_mutex_;
  mutable std::mutex changes_mutex_;  ///< Held while a source is added or a rule changes.
  std::mutex spent_mutex_;
  std::vector<std::shared_ptr<void>> spent_decoders_;
  SourceRegistry registry_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::optional<Summary> summary_;
};

}  // namespace framejet
