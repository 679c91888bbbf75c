#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/outputs.hpp"
#include "pipeline/result_queue.hpp"
#include "pipeline/stage.hpp"
#include "tracking/byte_tracker.hpp"

namespace framejet {

/// One source from its opening to its last result. The calling thread decodes, and a second one
/// tracks and writes in frame order, so that no source waits for another's tracker or encoder.
class SourceRun {
 public:
  /// What all the sources of a run share.
  struct Shared {
    RunControl& control;
    Meter& meter;
    Outputs& outputs;
    ResultQueue& results;
    std::optional<std::int64_t> max_frames;
  };

  /// Reads the first frame too: only that sets up a decoder. If the source fails, here or later,
  /// that is logged and noted in `work`.
  SourceRun(const Source& source, const std::function<std::unique_ptr<Reader>()>& open,
            const Shared& shared, SourceWork& work);

  void run(std::vector<Stage*> stages, Credits credits);

 private:
  template <typename Step>
  void attempt_reading(Step step);
  void read_next();
  void decode_all(FrameWindow& window);

  void finish_all(FrameWindow& window);
  FrameResult make_result(const FrameWindow::Job& job);
  void write(const Frame& frame, const FrameResult& result);
  void finish_sinks();

  const Source& source_;
  Shared shared_;
  SourceWork& work_;
  std::vector<Stage*> stages_;
  std::optional<std::int64_t> expected_frames_;

  // Of the decoding thread.
  std::unique_ptr<Reader> reader_;
  std::optional<Frame> next_frame_;

  // Of the finishing thread.
  std::vector<std::optional<ByteTracker>> trackers_;  ///< One place for each stage.
  std::vector<std::unique_ptr<Sink>> sinks_;
};

}  // namespace framejet
