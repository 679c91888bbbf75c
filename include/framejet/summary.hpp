#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace framejet {

/// Crossings of a line, or entries into a zone and exits from it.
struct RuleSummary {
  std::string name;
  std::int64_t in = 0;
  std::int64_t out = 0;
};

struct SourceSummary {
  std::string name;
  std::int64_t frames = 0;
  bool hardware_decoding = false;
  std::string error;  ///< Why it failed, in whole or in part. Empty if it did not.
  std::vector<RuleSummary> rules;
  std::int64_t dropped_frames = 0;  ///< Of a live source, for which the stages had no time.
  std::int64_t skipped_frames = 0;  ///< Of a live source, to keep within a limit on power or heat.
  std::int64_t reconnections = 0;
  /// Those that were left out because a frame that they are predicted from was lost.
  std::int64_t damaged_frames = 0;
};

/// What became of the records, pictures or frames of video that an output was given.
struct OutputSummary {
  std::string name;  ///< Its path, or its URL without credentials.
  std::int64_t sent = 0;
  std::int64_t lost = 0;
  std::int64_t waiting = 0;
  bool connected = false;  ///< For a file: whether it works.
  /// During a run, what is wrong with it at present. Afterwards, why it has lost something.
  std::string error;
};

struct StageSummary {
  std::string name;
  std::string device;
  std::int64_t items = 0;       ///< Frames, crops or targets.
  double items_per_second = 0;  ///< At the run's `fps`.
  double mean_batch = 0;
  double device_seconds = 0;  ///< Sampling, the network and decoding its outputs.
  double latency_ms = 0;      ///< The median, from an item's submission to its answer.
  std::int64_t bytes_to_host =
      0;  ///< From a GPU: its results, or its pixels if it runs on the CPU.
};

struct StepTime {
  std::string name;    ///< "decode", "sample", "infer", "boxes", "track" or "output".
  double seconds = 0;  ///< Over all frames. Steps and frames overlap, so it may exceed the run's.
};

/// What a run did, and where its time went.
struct Summary {
  std::string device;
  std::vector<SourceSummary> sources;
  bool stopped = false;  ///< True if `stop` cut it short.
  std::int64_t frames = 0;
  std::int64_t objects = 0;

  double seconds = 0;  ///< Start-up included.
  /// Until the models were ready and the sources that open at the start had their first frames.
  double startup_seconds = 0;
  /// The frames that were decoded after start-up, over the time from then to the last result.
  double fps = 0;
  std::vector<StepTime> steps;
  std::string limiting_step;  ///< The one whose threads were idle least.
  double mean_batch = 0;
  std::int64_t events = 0;
  std::vector<StageSummary> stages;
  // From a decoded frame, or from the packet of a live one, to its record.
  double median_latency_ms = 0;
  double p99_latency_ms = 0;

  // Of the whole process.
  double cpu_seconds = 0;
  double steady_cores = 0;  ///< Those kept busy over the same time as `fps`.
  std::int64_t peak_host_bytes = 0;

  std::vector<OutputSummary> outputs;
  // Of the GPUs, or of a Jetson's whole module, over the same time as `fps`.
  std::optional<double> mean_watts;
  std::optional<double> frames_per_joule;

  std::string error;  ///< Why the run has failed, or has lost results. Empty if it has not.

  int failed_sources() const;
};

}  // namespace framejet
