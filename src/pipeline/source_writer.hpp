#pragma once

#include <memory>
#include <vector>

#include "cascade/reporter.hpp"
#include "pipeline/result_queue.hpp"
#include "pipeline/source_registry.hpp"
#include "pipeline/stats/event_log.hpp"
#include "sinks/outputs.hpp"
#include "sinks/pictures/event_images.hpp"
#include "sinks/source_sinks.hpp"

namespace framejet {

/// What all the sources of a run share.
struct RunContext {
  RunControl& control;
  RunStats& stats;
  EventLog& event_log;
  Outputs& outputs;
  ResultQueue& results;
  bool keeps_pixels = false;
};

/// Takes one source's records to the outputs and to the caller. One thread at a time.
class SourceWriter {
 public:
  /// `gpu` is where the frames lie.
  SourceWriter(SourceHandle& handle, const StageTree& tree, const RunContext& context,
               const std::shared_ptr<cuda::Gpu>& gpu);

  /// `share` is how much of the source it is, or 0 if that is not known.
  void write_frame(Job& job, double share);
  /// One that no frame has caused.
  void write_event(Event event);
  /// For the tracks that were alive in the last frame.
  void write_end(std::vector<std::shared_ptr<Track>> tracks);
  /// A file whose own outputs are incomplete gets that as its error.
  void finish();

 private:
  OpenSource as_open_source() const;
  void stop_if_useless();
  void write_events(std::vector<RaisedEvent> events, const Scene* scene,
                    std::vector<Record>& records);
  void hand_over(std::vector<Record> records);

  SourceHandle& handle_;
  RunContext context_;
  std::shared_ptr<cuda::Gpu> gpu_;
  bool is_live_;
  Reporter reporter_;
  EventImages images_;
  SourceSinks sinks_;
};

}  // namespace framejet
