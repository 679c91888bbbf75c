#include "sinks/brokers/rtsp_server.hpp"

#include <algorithm>
#include <optional>

#include "base/log.hpp"
#include "media/demux/io_deadline.hpp"
#include "media/demux/timeline.hpp"
#include "media/encode/h264_encoder.hpp"
#include "media/encode/video_canvas.hpp"
#include "media/pixels/render.hpp"

namespace framejet {
namespace {

void add_counts(OutputSummary& total, const OutputSummary& part) {
  total.sent += part.sent;
  total.lost += part.lost;
  total.waiting += part.waiting;
}

}  // namespace

/// Draws on the caller's thread, so that no decoder's surface waits for a server.
class RtspServer::Stream final : public VideoWriter {
 public:
  Stream(RtspServer& server, const std::string& source, bool is_live,
         std::shared_ptr<cuda::Gpu> gpu)
      : server_(server), endpoint_(server.endpoint_), is_live_(is_live), gpu_(std::move(gpu)) {
    endpoint_.topic = topic_for(endpoint_, source);
  }

  ~Stream() override {
    if (publisher_) {
      server_.remove_publisher(*publisher_);
    }
  }

  void write(const Picture& picture, double time, double duration,
             const Overlay& overlay) override {
    if (!publisher_) {
      start(picture, time, duration > 0 ? duration : kDefaultPeriodSeconds);
    }
    const Box area = canvas_->show(picture);
    overlay(canvas_of(canvas_->frame()), area);
    av::FramePtr drawn(av::allocated(av_frame_clone(&canvas_->frame())));
    drawn->pts = to_encoder_ticks(time);
    if (!is_live_) {
      wait_until_due(time);
    }
    publisher_->post(
        {.is_live = is_live_, .topic = endpoint_.name(), .picture = std::move(drawn), .size = 1});
  }

  void finish() override {
    try {
      if (publisher_) {
        publisher_->finish();
      }
    } catch (const OutputError& error) {
      if (!server_.policy_.serves_cameras) {
        throw;
      }
      const std::scoped_lock lock(server_.mutex_);
      server_.failure_ = error.what();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  void start(const Picture& first, double time, double period) {
    constexpr int kQueuedPictures = 4;  // Any more would only grow old.
    canvas_.emplace(first);
    last_time_ = time;
    publisher_.emplace(
        Publisher::Options{endpoint_.name(), "frames", kQueuedPictures, server_.policy_},
        make_rtsp_connection(endpoint_, canvas_->frame(), period, gpu_));
    server_.add_publisher(*publisher_);
    log::info("streaming to {}", endpoint_.name());
  }

  /// A server passes a stream on as it comes, and drops what its viewers cannot take.
  void wait_until_due(double time) {
    // A longer gap is a pause that nobody wants to sit through.
    const double gap = std::min(time - std::exchange(last_time_, time), 2.0);
    due_ = std::max(due_ + as_duration(gap), Clock::now());
    sleep_until(due_, server_.policy_.stop);
  }

  RtspServer& server_;
  Endpoint endpoint_;
  bool is_live_;
  std::shared_ptr<cuda::Gpu> gpu_;
  std::optional<VideoCanvas> canvas_;
  std::optional<Publisher> publisher_;
  double last_time_ = 0;
  Clock::time_point due_;
};

RtspServer::RtspServer(Endpoint endpoint, DeliveryPolicy policy)
    : endpoint_(std::move(endpoint)), policy_(std::move(policy)), past_{endpoint_.name()} {
  policy_.after_cameras /= 4;  // A few pictures are not worth holding up a camera's removal.
}

std::unique_ptr<VideoWriter> RtspServer::open_stream(const std::string& source, bool is_live,
                                                     std::shared_ptr<cuda::Gpu> gpu) {
  return std::make_unique<Stream>(*this, source, is_live, std::move(gpu));
}

OutputSummary RtspServer::summary() const {
  const std::scoped_lock lock(mutex_);
  OutputSummary total = past_;
  total.connected = past_.connected || !publishers_.empty();
  // While cameras come and go, a stream that has ended is not failing any more.
  if (policy_.serves_cameras && !policy_.stop.stop_requested()) {
    total.error = failure_;
  }
  for (const Publisher* publisher : publishers_) {
    const OutputSummary part = publisher->summary();
    add_counts(total, part);
    total.connected = total.connected && part.connected;
    total.error = total.error.empty() ? part.error : total.error;
  }
  return total;
}

void RtspServer::finish() const {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty() && !policy_.stop.stop_requested()) {
    throw OutputError("{}", failure_);
  }
}

void RtspServer::add_publisher(const Publisher& publisher) {
  const std::scoped_lock lock(mutex_);
  publishers_.insert(&publisher);
}

void RtspServer::remove_publisher(const Publisher& publisher) {
  const std::scoped_lock lock(mutex_);
  OutputSummary last = publisher.summary();
  last.lost += std::exchange(last.waiting, 0);
  add_counts(past_, last);
  past_.connected = last.connected;
  past_.error = last.error;
  publishers_.erase(&publisher);
}

}  // namespace framejet
