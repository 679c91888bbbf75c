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

/// Times, sorted into buckets.
struct Histogram {
  static constexpr std::array kBoundsSeconds = {0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05,
                                                0.1,    0.2,   0.5,   1.0,   2.0,  5.0};

  /// Of the times up to each bound and above the one before. The last takes the rest.
  std::array<std::int64_t, kBoundsSeconds.size() + 1> counts{};
  double sum_seconds = 0;
};

struct SourceStatus {
  enum class State { kOpening, kUp, kDown, kEnded, kFailed };

  SourceSummary summary;  ///< Its `error` also says why it is down.
  std::string uri;        ///< Without credentials.
  State state = State::kOpening;
  bool is_live = false;
  int priority = 0;
  std::string device;
  int width = 0;
  int height = 0;
  double fps = 0;  ///< Of its records, over the last few seconds.
  std::int64_t events = 0;
  std::vector<RuleConfig> rules;
  std::string file_name;  ///< What `{source}` stands for in its outputs' paths.
};

std::string_view to_string(SourceStatus::State state);

/// A stage on one device.
struct StageStatus {
  std::string name;
  std::string device;
  std::int64_t items = 0;
  std::int64_t batches = 0;
  int max_batch = 1;
  double device_seconds = 0;
};

struct StepStatus {
  /// "decode", "stages", "track" and "output" for each frame, and "total" from packet to record.
  std::string name;
  Histogram times;
};

/// A run at one moment. Its counts start with the run, or with their source.
struct Status {
  double seconds = 0;
  bool is_stopping = false;
  std::vector<SourceStatus> sources;
  std::vector<StageStatus> stages;
  std::vector<StepStatus> steps;
  std::vector<OutputSummary> outputs;
  std::vector<Event> recent_events;  ///< The oldest first.
};

}  // namespace framejet
