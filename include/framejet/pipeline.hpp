#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/results.hpp"
#include "framejet/status.hpp"
#include "framejet/summary.hpp"

namespace framejet {

class Service;
struct PushedFrame;

enum class PushResult {
  kTaken,
  kTimedOut,  ///< There was no room yet.
  kEnded,     ///< The source takes no more: it was ended or stopped, or has its `max_frames`.
};

/// One target of a single-object stage. A name may be left out where there is only one.
struct TargetId {
  std::int64_t track = 1;
  std::string stage;
  std::string source;
};

/// One run of sources through stages to outputs. Call `run`, or iterate and then call `finish`.
/// Results come in frame order within each source, and a slow caller slows the run: none is lost.
///
/// A source or an output that fails is logged and noted in the summary, while the others go on. If
/// an output has lost results by an error, `finish` throws that, unless a live run was stopped. A
/// model or device that fails ends the run: the outputs are completed, and its error is thrown.
class Pipeline {
 public:
  class Iterator;

  /// Checks the configuration, builds the models and starts to open the sources. It writes no
  /// output, and throws an OutputError if another run is writing to one of them.
  explicit Pipeline(const PipelineConfig& config);
  Pipeline(Pipeline&&) noexcept;
  Pipeline& operator=(Pipeline&&) noexcept;
  /// Stops a run that is still going, and completes its outputs.
  ~Pipeline();

  /// Runs to the end. Both functions are called on this thread, so another must do any pushing.
  Summary run(const std::function<void(const FrameResult&)>& on_frame = {},
              const std::function<void(const Event&)>& on_event = {});

  /// Waits for a frame or an event; nothing at the end. The first call starts the run.
  std::optional<Record> next_record();
  /// The same, but it passes over events.
  std::optional<FrameResult> next();
  /// Asks for more, as `next_record` does, but takes nothing. False if there is nothing yet after
  /// `timeout`; true once `next_record` has a record, or the end, to give.
  bool wait_for_record(std::chrono::milliseconds timeout);
  /// Whether a record is waiting. If not, `next_record` may wait: for one, or for the outputs' end.
  bool has_record() const;
  Iterator begin();
  std::default_sentinel_t end() const { return {}; }

  /// Lets the rest of the run go to the outputs alone, and does not wait. From now on
  /// `wait_for_record` waits for the end.
  void ignore_records();
  /// Ends the pushing, lets the rest of the run go to the outputs alone, and waits for it. To leave
  /// a loop over the results early, `stop` first.
  Summary finish();
  /// Once the run has ended, also if `run` or `finish` has thrown.
  std::optional<Summary> summary() const;

  /// Ends the reading of sources. Frames that are under way still come out, but for those of live
  /// sources that are waiting for a stage: they count as dropped. Any thread may call it.
  void stop();

  /// Starts a target, or sets it again. `box` lies in the last frame that its stage has seen, or
  /// else in the first: with `lockstep`, that is the frame of the source's last record. Any thread
  /// may call it. Throws a ConfigError for an empty box or a wrong name.
  void set_target(const Box& box, const TargetId& target = {});
  void end_target(const TargetId& target = {});

  // Any thread may call these while the run goes on.

  /// Copies a frame (see frames.hpp) into a `pushed` source, and starts the run. While the stages
  /// or the reader are behind, it waits for room. Throws a ConfigError for a wrong frame or name,
  /// or if there can be no room because no other thread reads the records.
  PushResult push(const PushedFrame& frame, std::optional<std::chrono::milliseconds> timeout = {});
  /// Ends a pushed source after the frames that it has; without a name, all of them.
  void end_pushing(const std::string& source = {});

  /// `rules` apply to it alone, beside those of the run. Throws a ConfigError for a name that is
  /// taken or a wrong rule, and a SourceError if there is no such file.
  void add_source(const SourceConfig& source, const std::vector<RuleConfig>& rules = {});
  /// Waits for its last records. False if there is none of that name.
  bool remove_source(const std::string& name);
  /// Opens the text outputs of a live run again by their names, as SIGHUP does for the command.
  /// Returns false, and does nothing, in a run of files.
  bool reopen_outputs();
  Status status() const;
  /// The port that the HTTP server has, which is of use after asking for port 0.
  std::optional<int> port() const;

 private:
  std::unique_ptr<Service> service_;
};

class Pipeline::Iterator {
 public:
  using value_type = FrameResult;
  using difference_type = std::ptrdiff_t;

  explicit Iterator(Pipeline& pipeline) : pipeline_(&pipeline), result_(pipeline.next()) {}

  const FrameResult& operator*() const { return *result_; }
  const FrameResult* operator->() const { return &*result_; }
  Iterator& operator++() {
    result_ = pipeline_->next();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t) const { return !result_; }

 private:
  Pipeline* pipeline_;
  std::optional<FrameResult> result_;
};

}  // namespace framejet
