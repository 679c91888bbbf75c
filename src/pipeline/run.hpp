#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <latch>
#include <thread>

#include "framejet/pipeline.hpp"
#include "pipeline/source_run.hpp"

namespace framejet {

/// Where a run gets its frames and its models. The tests put in their own.
struct RunParts {
  FindSources find_sources;
  std::function<decltype(framejet::open_reader)> open_reader;
  std::function<decltype(framejet::load_stage_model)> load_stage_model;
};

/// What stands behind a Pipeline, which documents these calls. It has a fixed number of lanes:
/// threads that each take the next source, and run it to its end.
class Run {
 public:
  Run(PipelineConfig config, RunParts parts);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  std::optional<Record> next_record();
  std::optional<FrameResult> next();
  Summary finish();
  void stop() { control_.stop(); }
  /// Without a box, the target ends.
  void order(const TargetId& target, const std::optional<Box>& box);

 private:
  void find_sources();
  std::vector<LoadedModel> load_stages();
  void start_lanes();
  void build_stages(const std::vector<LoadedModel>& models);
  void run_lane(std::size_t first_source);
  void run_source(std::size_t index, bool is_first);
  Cascade::Setup cascade_for(const Source& source);
  std::vector<Rule> rules_for(const Source& source) const;
  void start();
  void join_lanes();
  Summary summarise();

  Meter meter_;
  PipelineConfig config_;
  RunParts parts_;
  RunControl control_;
  std::vector<Source> sources_;
  std::vector<SourceWork> work_;     ///< For each of the sources, and then for those not found.
  std::deque<TargetOrders> orders_;  ///< For each of the sources.
  std::optional<StageTree> tree_;
  std::vector<Rule> rules_;
  std::vector<StageDevices> devices_;  ///< For each stage.
  std::shared_ptr<cuda::Gpu> gpu_;     ///< Where frames lie.
  std::optional<Outputs> outputs_;
  ResultQueue results_;
  std::deque<Stage> stages_;  ///< Lanes may look at them once `started_` has opened.

  int lane_count_ = 0;
  int decoding_engines_ = 0;
  std::int64_t free_bytes_ = 0;  ///< Where frames lie, at the start.
  std::atomic<std::size_t> next_source_ = 0;
  std::atomic<int> running_lanes_ = 0;
  std::once_flag starting_;
  std::latch started_{1};
  std::optional<std::latch> paced_sources_open_;
  std::vector<std::jthread> lanes_;
  std::optional<Summary> summary_;
};

}  // namespace framejet
