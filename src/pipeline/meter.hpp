#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "cascade/stage.hpp"
#include "core/progress.hpp"
#include "core/stopwatch.hpp"
#include "framejet/summary.hpp"

namespace framejet {

struct SourceWork {
  SourceSummary summary;
  std::int64_t objects = 0;
  std::int64_t events = 0;
  double running_seconds = 0;  ///< From its first frame to its last result.
  double decode_seconds = 0;
  double track_seconds = 0;
  double output_seconds = 0;
};

/// Times a run from its own making, and shows its progress. Any thread may call it.
class Meter {
 public:
  /// Of all the `sources`, the `first_sources` open at the start.
  void expect(int sources, int first_sources, bool show_progress);

  /// The models are ready, and frames may flow.
  void start();
  /// One of the first sources has its first frame, or has failed.
  void first_source_opened();
  void frame_decoded();
  /// `share` is how much of its source the frame is, or 0 if that is not known.
  void frame_finished(double share, std::chrono::steady_clock::time_point begun);
  /// `share` is what its frames have left over.
  void source_finished(double share);

  Summary summarise(std::span<const SourceWork> sources, std::span<const StageWork> stages);

 private:
  struct Mark {
    double seconds = 0;
    double cpu_seconds = 0;
    std::int64_t frames = 0;  ///< Decoded by then, so not to be counted afterwards.
  };

  void mark_if_steady();
  void draw_progress();

  Stopwatch stopwatch_;
  std::mutex mutex_;
  int sources_ = 0;
  int opening_ = 0;
  bool show_progress_ = false;
  std::optional<ProgressBar> bar_;
  std::optional<Mark> started_;
  std::optional<Mark> steady_;
  std::int64_t decoded_ = 0;
  std::int64_t finished_ = 0;
  double last_result_seconds_ = 0;
  double sources_done_ = 0;
  Latencies latencies_;
};

}  // namespace framejet
