#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <latch>
#include <mutex>

#include "framejet/pipeline.hpp"
#include "pipeline/device_replica.hpp"
#include "pipeline/source_run.hpp"
#include "server/run_handle.hpp"
#include "sinks/pictures/kept_pixels.hpp"

namespace framejet {

/// Where a run gets its frames and its models. The tests put in their own.
struct RunDependencies {
  FindSources find_sources;
  SourceRun::Open open_reader;
  std::function<decltype(framejet::load_stage_model)> load_stage_model;
  RunStats::Joules joules;  ///< It may be empty.
  /// For a live source's last frames. Stages that keep up need a fraction of it.
  std::chrono::milliseconds stop_grace{500};
};

/// What stands behind a Pipeline, which documents these calls. It brings the parts together: the
/// roster runs the sources, each at one of the sites, and all write to the same outputs.
class Run final : public RunHandle {
 public:
  Run(PipelineConfig config, RunDependencies dependencies);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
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

  // In run_push.cpp.
  PushResult push(const PushedFrame& frame, std::optional<std::chrono::milliseconds> timeout = {});
  void end_pushing(const std::string& source = {});

  // In run_commands.cpp.
  /// Without a box, the target ends.
  void command_target(const TargetId& target, const std::optional<Box>& box);
  Status status() const override;
  std::string add_source(const SourceConfig& source, const std::vector<RuleConfig>& rules) override;
  bool remove_source(const std::string& name) override;
  bool visit_next_frame(const std::string& source, std::chrono::milliseconds timeout,
                        const FrameVisitor& visit) override;
  void set_keep_ratio(const std::string& source, double share) override;

 private:
  using Models = std::vector<std::optional<LoadedModel>>;

  void prepare(const SourceList& list, OutputPlan plan);
  Models load_stages();
  void register_sources(const SourceList& list);
  void register_missing(const SourceList& list);
  void build_replicas(Models models, const std::vector<Source>& sources);
  std::vector<Rule> rules_for(const SourceConfig& source) const;
  void run_source(SourceHandle& handle);
  void run_source_isolated(SourceHandle& handle);
  /// Gives it the least loaded site, and returns how many sources to reckon with there.
  int assign_replica(SourceHandle& handle);
  /// After a stop it stays open, so that the outputs need not wait for all to close.
  void defer_close(std::shared_ptr<void> spent_decoder);
  void start();
  void join();
  std::vector<StageStats> stage_stats() const;
  Summary summarise();
  /// Also writes the file of statistics.
  void conclude();

  std::vector<Rule> resolve_source_rules(const SourceConfig& source,
                                         const std::vector<RuleConfig>& configs) const;
  void forget(const SourceHandle& handle);
  /// All of them for an empty name.
  SourceRegistry::Handles pushed_sources(const std::string& name) const;

  RunStats stats_;
  PipelineConfig config_;
  RunDependencies dependencies_;
  RunControl control_;
  EventLog event_log_;
  std::optional<StageTree> tree_;
  std::vector<Rule> rules_;
  std::optional<Outputs> outputs_;
  ResultQueue results_;
  RetainedFrames retained_;
  std::deque<DeviceReplica> replicas_;  ///< Sources may use their stages once the run has started.

  int first_sources_ = 0;  ///< That open at the start.
  std::optional<std::latch> paced_files_open_;
  std::mutex start_mutex_;
  std::condition_variable_any start_changed_;
  bool has_started_ = false;
  std::mutex placing_mutex_;
  std::mutex adding_mutex_;
  std::mutex spent_mutex_;
  std::vector<std::shared_ptr<void>> spent_decoders_;
  SourceRegistry registry_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::optional<Summary> summary_;
};

}  // namespace framejet
