#pragma once

#include <memory>
#include <vector>

#include "cascade/reporter.hpp"
#include "pipeline/changes/saved_totals.hpp"
#include "pipeline/result_queue.hpp"
#include "pipeline/source_registry.hpp"
#include "pipeline/stats/event_log.hpp"
#include "sinks/clips/clip_recorder.hpp"
#include "sinks/outputs.hpp"
#include "sinks/pictures/event_images.hpp"
#include "sinks/resume/source_progress.hpp"
#include "sinks/source_sinks.hpp"
#include "sinks/store/event_store.hpp"

namespace framejet {

struct RunContext {
  RunControl& control;
  RunStats& stats;
  EventLog& event_log;
  Outputs& outputs;
  ResultQueue& results;
  bool keeps_pixels = false;
  std::shared_ptr<ResumeLog> resume_log;  ///< Null for a run that cannot be resumed.
};

/// Turns one source's finished jobs into records for the outputs and the caller. Not thread-safe.
class SourceWriter {
 public:
  SourceWriter(SourceHandle& handle, const StageTree& tree, const RunContext& context,
               const std::shared_ptr<cuda::Gpu>& gpu, std::shared_ptr<Footage> footage);

  void write_frame(Job& job);
  /// For an event without a frame, such as a camera going down.
  void write_event(Event event);
  /// `is_whole` says that no stop, error or `max_frames` cut the source short.
  void write_end(std::vector<std::shared_ptr<Track>> tracks, bool is_whole);
  /// Drains the source's sinks. A file source fails if its own outputs are incomplete.
  void finish();

 private:
  OpenSource as_open_source() const;
  void stop_if_useless();
  void take_rule_changes();
  void write_events(std::vector<RaisedEvent> events, const Scene* scene,
                    std::vector<Record>& records);
  void hand_over(std::vector<Record> records);

  SourceHandle& handle_;
  RunContext context_;
  std::shared_ptr<cuda::Gpu> gpu_;
  bool is_live_;
  Reporter reporter_;
  std::vector<AlarmSummary> alarms_;
  std::unique_ptr<SourceProgress> progress_;
  EventImages images_;
  ClipRecorder clips_;
  StoredEvents stored_;
  std::optional<SavedTotals> totals_;  ///< Set for a camera in a run with a store.
  SourceSinks sinks_;
};

}  // namespace framejet
