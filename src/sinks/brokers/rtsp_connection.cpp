#include <algorithm>
#include <optional>

#include "base/text/strings.hpp"
#include "media/encode/h264_encoder.hpp"
#include "sinks/brokers/connection.hpp"

namespace framejet {
namespace {

std::string url_with_login(const Endpoint& endpoint) {
  const std::string login = endpoint.user.empty()
                                ? ""
                                : fmt::format("{}:{}@", percent_encoded(endpoint.user),
                                              percent_encoded(endpoint.password));
  return fmt::format("rtsp://{}{}/{}", login, endpoint.hosts.front().text(), endpoint.topic);
}

/// Encodes each frame only as it is sent, so that a dropped frame leaves no missing reference in
/// the stream. RTSP has no acks, so a frame counts as acknowledged once it is written to the
/// socket.
class RtspConnection final : public Connection {
 public:
  RtspConnection(const Endpoint& endpoint, const AVFrame& like, double period_seconds,
                 std::shared_ptr<cuda::Gpu> gpu)
      : url_(url_with_login(endpoint)),
        like_(av::allocated(av_frame_clone(&like))),
        rate_(av_d2q(1 / period_seconds, 60000)) {
    av::capture_log();
    if (gpu) {
      gpu_stream_.emplace(std::move(gpu));
    }
  }

  void open(const Cancelled& is_cancelled) override {
    is_cancelled_ = is_cancelled;
    open_encoder();
    AVFormatContext* output = nullptr;
    if (avformat_alloc_output_context2(&output, nullptr, "rtsp", url_.c_str()) < 0) {
      throw PermanentError("this FFmpeg cannot write RTSP");
    }
    output_.reset(output);
    output->interrupt_callback = {
        [](void* pointer) { return static_cast<RtspConnection*>(pointer)->must_give_up() ? 1 : 0; },
        this};
    AVStream* stream = av::allocated(avformat_new_stream(output, nullptr));
    set_timeout(kConnectTimeout);
    check(avcodec_parameters_from_context(stream->codecpar, encoder_.get()));
    av::Options options{{"rtsp_transport", "tcp"}};
    check(avformat_write_header(output, options.address()));
    is_announced_ = true;
    first_tick_.reset();
  }

  void send(const Message& message) override {
    const av::FramePtr frame(av::allocated(av_frame_clone(message.picture.get())));
    // Timestamps must increase, also for a resent frame. Two encoder ticks are at least one RTP
    // tick.
    frame->pts = last_tick_ = std::max(frame->pts, last_tick_ + 2);
    if (!first_tick_) {
      first_tick_ = frame->pts;
      frame->pict_type = AV_PICTURE_TYPE_I;
    }
    set_timeout(kConnectTimeout);
    check(encode(*encoder_, frame.get(), [&](AVPacket& packet) {
      if (packet.pts >= *first_tick_) {  // Skips packets delayed from the previous connection.
        packet.dts = packet.pts -= *first_tick_;
        av_packet_rescale_ts(&packet, kEncoderTick, output_->streams[0]->time_base);
        check(av_write_frame(output_.get(), &packet));
      }
    }));
    add_ack({message.id});
  }

  void exchange() override { wait(); }

  void close() override {
    if (std::exchange(is_announced_, false)) {
      is_cancelled_ = [] { return false; };
      set_timeout(std::chrono::milliseconds(50));
      av_write_trailer(output_.get());  // Only this closes the socket.
    }
    output_.reset();
  }

 private:
  /// The encoder outlives reconnections, since opening NVENC stalls all other work on its GPU.
  void open_encoder() {
    if (!encoder_) {
      encoder_ = open_h264_encoder(
          {.like = like_.get(), .rate = rate_, .global_header = true, .is_watched_live = true},
          gpu_stream_ ? &*gpu_stream_ : nullptr);
    }
    if (!encoder_) {
      throw PermanentError("no H.264 encoder of this FFmpeg takes {}x{} pixels", like_->width,
                           like_->height);
    }
  }

  void set_timeout(std::chrono::milliseconds time) {
    deadline_ = std::chrono::steady_clock::now() + time;
    has_given_up_ = false;
  }

  bool must_give_up() {
    has_given_up_ =
        has_given_up_ || std::chrono::steady_clock::now() > deadline_ || is_cancelled_();
    return has_given_up_;
  }

  void check(int status) const {
    if (has_given_up_) {  // FFmpeg does not report a write that was interrupted.
      throw OutputError("the server does not answer");
    }
    if (status == AVERROR_HTTP_UNAUTHORIZED || status == AVERROR_HTTP_FORBIDDEN) {
      throw PermanentError("the server refuses the user and password");
    }
    if (status < 0) {
      throw OutputError("{}", av::describe(status));
    }
  }

  std::string url_;
  av::FramePtr like_;
  AVRational rate_;
  std::optional<cuda::Stream> gpu_stream_;
  av::CodecPtr encoder_;
  av::OutputPtr output_;
  bool is_announced_ = false;
  std::optional<std::int64_t> first_tick_;  ///< The first timestamp on this connection.
  std::int64_t last_tick_ = 0;
  Cancelled is_cancelled_;
  std::chrono::steady_clock::time_point deadline_;
  bool has_given_up_ = false;
};

}  // namespace

std::unique_ptr<Connection> make_rtsp_connection(const Endpoint& endpoint, const AVFrame& like,
                                                 double period_seconds,
                                                 std::shared_ptr<cuda::Gpu> gpu) {
  return std::make_unique<RtspConnection>(endpoint, like, period_seconds, std::move(gpu));
}

}  // namespace framejet
