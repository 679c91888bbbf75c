#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cascade/cascade.hpp"
#include "cascade/reporter.hpp"
#include "pipeline/event_images.hpp"
#include "pipeline/meter.hpp"
#include "pipeline/outputs.hpp"
#include "pipeline/result_queue.hpp"

namespace framejet {

/// One source from its opening to its last result. The calling thread decodes, and a second one
/// conducts the stages and writes, so that no source waits for another's tracker or encoder.
class SourceRun {
 public:
  /// What all the sources of a run share.
  struct Shared {
    RunControl& control;
    Meter& meter;
    Outputs& outputs;
    ResultQueue& results;
    std::optional<std::int64_t> max_frames;
    std::shared_ptr<cuda::Gpu> gpu;  ///< Where frames lie.
  };

  /// Reads the first frame too: only that sets up a decoder. If the source fails, here or later,
  /// that is logged and noted in `work`.
  SourceRun(const Source& source, const std::function<std::unique_ptr<Reader>()>& open,
            const Shared& shared, SourceWork& work);

  void run(Cascade& cascade, Reporter& reporter);

 private:
  template <typename Step>
  void attempt_reading(Step step);
  void read_next();
  void decode_all(Cascade& cascade);

  void conduct(Cascade& cascade, Reporter& reporter);
  std::vector<Record> write_frame(Job& job, Reporter& reporter);
  void write_events(std::vector<RaisedEvent> events, const Scene* scene,
                    std::vector<Record>& records);
  void hand_over(std::vector<Record> records);
  void finish_sinks();

  const Source& source_;
  Shared shared_;
  SourceWork& work_;
  std::optional<std::int64_t> expected_frames_;

  // Of the decoding thread.
  std::unique_ptr<Reader> reader_;
  std::optional<Frame> next_frame_;

  // Of the conductor.
  EventImages images_;
  std::vector<std::unique_ptr<Sink>> sinks_;
};

}  // namespace framejet
