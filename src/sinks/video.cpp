// The video output: an annotated H.264 file for each source, perhaps in segments.

#include <optional>

#include "base/timing/stopwatch.hpp"
#include "media/demux/timeline.hpp"
#include "media/encode/video_recorder.hpp"
#include "sinks/files/output_queue.hpp"
#include "sinks/sink.hpp"

namespace framejet {
namespace {

class VideoDestination final : public OutputDestination {
 public:
  explicit VideoDestination(const VideoRecorder::Options& options)
      : path_(options.path), is_live_(options.is_live), recorder_(options) {}

  VideoRecorder& recorder() { return recorder_; }

  std::size_t write(std::span<const OutputItem> items) override {
    constexpr double kRetrySeconds = 2;  // Each try opens an encoder.
    if (items.empty()) {
      return 0;
    }
    if (failure_ && since_failure_.seconds() < kRetrySeconds) {
      std::rethrow_exception(failure_);
    }
    if (!recorder_.has_written()) {
      is_pipe = is_pipe_or_device(path_);
    }
    try {
      items[0].write();
    } catch (const OutputError&) {
      failure_ = std::current_exception();
      since_failure_ = {};
      throw;
    }
    return 1;
  }

  // A new file gets no data until its second frame, so one accepted frame proves nothing.
  bool has_recovered() const override { return recorder_.is_writing(); }
  void close() override { recorder_.finish(); }

  Recovery recovery(bool is_transient) const override {
    return is_live_ && (is_transient || recorder_.has_written()) ? Recovery::kSkipItem
                                                                 : Recovery::kGiveUp;
  }

 private:
  std::string path_;
  bool is_live_;
  VideoRecorder recorder_;
  std::exception_ptr failure_;
  Stopwatch since_failure_;
};

/// Draws on the source's thread, and encodes and writes on the queue's. A live source drops frames
/// when the encoder falls behind, and continues in a new file after a failure.
class VideoSink final : public Sink {
 public:
  VideoSink(const OutputContext& context, const OpenSource& source)
      : source_(source), annotator_(source.gpu) {
    constexpr double kLiveSegmentSeconds = 3600;
    constexpr std::int64_t kCapacityBytes = 64 << 20;  // 21 frames of 1080p.
    auto destination = std::make_unique<VideoDestination>(VideoRecorder::Options{
        .path = OutputPlan::path(context.spec, source.source),
        .if_exists = context.plan.if_exists(source.source, source.is_live),
        .is_live = source.is_live,
        .segment_seconds =
            context.spec.config.segment_seconds.value_or(source.is_live ? kLiveSegmentSeconds : 0),
        .gpu = source.gpu,
        .stop = source.stop,
        .check_segment = context.plan.overwrite_check()});
    recorder_ = &destination->recorder();
    queue_.emplace(OutputQueue::Options{.monitor = context.monitor,
                                        .capacity_bytes = kCapacityBytes,
                                        .is_costly = true,
                                        .stop = source.stop},
                   std::move(destination));
  }

  void write(const Scene& scene) override {
    const std::shared_ptr<AVFrame> drawn = annotator_.draw_video_frame(scene);
    const double time = scene.frame.time;
    const double duration = scene.frame.duration > 0 ? scene.frame.duration : kDefaultPeriodSeconds;
    queue_->push({.write = [=, recorder = recorder_] { recorder->add(*drawn, time, duration); },
                  .held_bytes = std::int64_t{drawn->width} * drawn->height * 3 / 2,
                  .is_live = source_.is_live},
                 source_.stop);
  }

  void close() override { queue_->close(); }
  void finish() override { queue_->finish(); }

 private:
  OpenSource source_;
  Annotator annotator_;
  VideoRecorder* recorder_;  ///< Owned by the queue, and called only on the queue's thread.
  std::optional<OutputQueue> queue_;
};

}  // namespace

std::unique_ptr<Output> open_video(OutputContext context) {
  return open_unshared_output<VideoSink>(std::move(context));
}

}  // namespace framejet
