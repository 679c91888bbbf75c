#include "sinks/pictures/video_output.hpp"

#include <optional>

#include "base/timing/stopwatch.hpp"
#include "media/demux/timeline.hpp"
#include "media/encode/video_canvas.hpp"
#include "media/pixels/render.hpp"
#include "sinks/output_queue.hpp"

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

  // A new file's first frame waits for its second, so it proves nothing.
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

class VideoOutput final : public VideoWriter {
 public:
  VideoOutput(const VideoRecorder::Options& options, std::shared_ptr<OutputMonitor> monitor)
      : is_live_(options.is_live), stop_(options.stop) {
    constexpr std::int64_t kCapacityBytes = 64 << 20;  // 21 frames of 1080p.
    auto destination = std::make_unique<VideoDestination>(options);
    recorder_ = &destination->recorder();
    queue_.emplace(OutputQueue::Options{.monitor = std::move(monitor),
                                        .capacity_bytes = kCapacityBytes,
                                        .is_costly = true,
                                        .stop = stop_},
                   std::move(destination));
  }

  void write(const Picture& picture, double time, double duration,
             const Overlay& overlay) override {
    if (!canvas_) {
      canvas_.emplace(picture);
    }
    const Box area = canvas_->show(picture);
    overlay(canvas_of(canvas_->frame()), area);
    const std::shared_ptr<AVFrame> drawn =
        av::FramePtr(av::allocated(av_frame_clone(&canvas_->frame())));
    duration = duration > 0 ? duration : kDefaultPeriodSeconds;
    queue_->push({.write = [=, recorder = recorder_] { recorder->add(*drawn, time, duration); },
                  .held_bytes = std::int64_t{drawn->width} * drawn->height * 3 / 2,
                  .is_live = is_live_},
                 stop_);
  }

  void close() override { queue_->close(); }
  void finish() override { queue_->finish(); }

 private:
  bool is_live_;
  std::stop_token stop_;
  std::optional<VideoCanvas> canvas_;
  VideoRecorder* recorder_;  ///< It belongs to the queue, and only the queue's thread calls it.
  std::optional<OutputQueue> queue_;
};

}  // namespace

std::unique_ptr<VideoWriter> open_video_output(const VideoRecorder::Options& options,
                                               std::shared_ptr<OutputMonitor> monitor) {
  return std::make_unique<VideoOutput>(options, std::move(monitor));
}

}  // namespace framejet
