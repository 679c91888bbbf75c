#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/results.hpp"
#include "framejet/rules.hpp"
#include "framejet/summary.hpp"

namespace framejet {

/// A histogram of durations.
struct Histogram {
  static constexpr std::array kBoundsSeconds = {0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05,
                                                0.1,    0.2,   0.5,   1.0,   2.0,  5.0};

  /// The count in each bucket, not cumulative. The last bucket holds all above the largest bound.
  std::array<std::int64_t, kBoundsSeconds.size() + 1> counts{};
  double sum_seconds = 0;
};

struct SourceStatus {
  enum class State { kOpening, kUp, kDown, kEnded, kFailed };

  SourceSummary summary;  ///< While the source is down, `summary.error` says why.
  std::string uri;        ///< The source's path or URL, without credentials.
  State state = State::kOpening;
  bool is_live = false;
  int priority = 0;
  std::string device;
  int width = 0;
  int height = 0;
  double fps = 0;  ///< Frame records per second, over the last few seconds.
  std::int64_t events = 0;
  std::vector<RuleConfig> rules;
  std::string file_name;  ///< The text that replaces `{source}` in output paths.
};

std::string_view to_string(SourceStatus::State state);

/// The counters of one stage on one device.
struct StageStatus {
  std::string name;
  std::string device;
  std::int64_t items = 0;
  std::int64_t batches = 0;
  int max_batch = 1;
  double device_seconds = 0;
};

/// The latencies of one phase of a frame's processing.
struct StepStatus {
  /// "decode", "stages", "track" and "output" for each frame, and "total" from packet to record.
  std::string name;
  Histogram times;
};

/// A snapshot of a run. Counters start when the run starts, or when their source is added.
struct Status {
  double seconds = 0;
  bool is_stopping = false;
  std::vector<SourceStatus> sources;
  std::vector<StageStatus> stages;
  std::vector<StepStatus> steps;
  std::vector<OutputSummary> outputs;
  std::vector<Event> recent_events;  ///< The latest events, oldest first.
};

}  // namespace framejet
