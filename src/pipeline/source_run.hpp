#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cascade/cascade.hpp"
#include "pipeline/source_writer.hpp"

namespace framejet {

/// One source from its opening to its last result. The calling thread decodes, and a second one
/// conducts the stages and writes, so that no source waits for another's tracker or encoder.
class SourceRun {
 public:
  using Open = std::function<decltype(open_reader)>;

  /// Reads the first frame too, unless it is a camera's: only that sets up a decoder. If the source
  /// fails, here or later, that is logged and noted in its state.
  SourceRun(SourceHandle& handle, const Open& open, ReadOptions options, const RunContext& context,
            std::optional<std::int64_t> max_frames);
  SourceRun(const SourceRun&) = delete;
  SourceRun& operator=(const SourceRun&) = delete;

  /// Some URLs show it only once they are open.
  bool is_live() const { return is_live_; }
  void run(const Cascade::Setup& setup, const StageTree& tree);

 private:
  using Clock = std::chrono::steady_clock;

  template <typename Action>
  void attempt_reading(Action action);
  bool is_stopping() const { return handle_.stop.stop_requested(); }
  void note_opened();
  void read_next();
  void decode_all();
  void offer(Frame frame);
  void go_down(const std::string& cause);
  void come_up();
  void announce(Event event);
  void check_gpu();
  void schedule();

  SourceHandle& handle_;
  RunContext context_;
  std::shared_ptr<cuda::Gpu> gpu_;  ///< Where its frames lie.
  std::optional<std::int64_t> max_frames_;
  std::optional<std::int64_t> expected_frames_;
  bool is_live_ = false;
  std::optional<Cascade> cascade_;
  std::optional<SourceWriter> writer_;

  // Of the decoding thread.
  std::unique_ptr<Reader> reader_;
  std::optional<Frame> next_frame_;
  bool has_opened_ = false;
  std::optional<Stopwatch> down_time_;
};

}  // namespace framejet
