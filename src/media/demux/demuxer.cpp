#include "media/demux/demuxer.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

extern "C" {
#include <libavutil/avstring.h>
}

#include "media/demux/timeline.hpp"
#include "media/demux/video_device.hpp"

namespace framejet {

int Demuxer::read(AVPacket& packet) {
  // Most demuxers resynchronise after bad data, but some fail for ever.
  constexpr int kMaxFailuresInARow = 1000;
  constexpr std::chrono::milliseconds kDevicePoll(2);
  if (const av::PacketPtr first = std::move(first_packet_);
      first && first->stream_index == stream_->index && first->size > 0) {
    av::move_packet(*first, packet);
    return 0;
  }
  renew_deadline();
  for (int failures = 0; !deadline_->should_abort();) {
    av_packet_unref(&packet);
    const int status = av_read_frame(input_.get(), &packet);
    if (deadline_->has_expired() || (tls_ && !tls_->refusal().empty())) {
      break;  // An interrupted read succeeds with the parser's partial packet, so discard it.
    }
    if (status >= 0) {
      const bool is_partial = is_truncated_ && (packet.flags & AV_PKT_FLAG_CORRUPT) != 0;
      if (packet.stream_index == stream_->index && packet.size > 0 && !is_partial) {
        return status;
      }
    } else if (is_device_ && status == AVERROR(EAGAIN)) {
      std::this_thread::sleep_for(kDevicePoll);
    } else if ((status != AVERROR_INVALIDDATA && status != AVERROR(EAGAIN)) ||
               ++failures == kMaxFailuresInARow) {
      return status;
    }
  }
  return AVERROR_EXIT;
}

const AVPacket* Demuxer::peek() {
  if (av::PacketPtr packet = av::make_packet(); read(*packet) >= 0) {
    first_packet_ = std::move(packet);
  }
  return first_packet_.get();
}

PacketSource::Next Demuxer::next(AVPacket& packet) {
  int status = read(packet);
  if (status == AVERROR_EOF && rewind()) {
    status = read(packet);
  }
  if (status >= 0) {
    last_dts_ = packet.dts;
    if (is_device_) {
      detach_from_device(packet);
    } else if (loop_) {
      loop_->shift(packet, std::llround(period_seconds() / av_q2d(time_base())));
    }
    return Next::kPacket;
  }

  // Some demuxers report an I/O error as end of file.
  if (status == AVERROR_EOF && input_->pb != nullptr && input_->pb->error < 0) {
    status = input_->pb->error;
  }
  // Without Content-Length, the server ends by closing, which FFmpeg reports as an I/O error.
  if (status == AVERROR(EIO) && !file_ && input_->pb != nullptr && avio_size(input_->pb) < 0) {
    status = AVERROR_EOF;
  }
  if (deadline_->stop.stop_requested()) {
    failure_.clear();
  } else if (is_truncated_) {
    failure_ = "the file is cut short";
  } else if (status != AVERROR_EOF || deadline_->has_expired()) {
    failure_ = explain(status);
  }
  return Next::kEnd;
}

bool Demuxer::has_timestamps() const {
  // FFmpeg 4.4 does not flag raw H.264 and HEVC, and assumes 25 fps for their first frames.
  return (input_->iformat->flags & AVFMT_NOTIMESTAMPS) == 0 &&
         av_match_name(input_->iformat->name, "h264,hevc") == 0;
}

bool Demuxer::states_times() const {
  return has_timestamps() && !std::string_view(input_->iformat->name).ends_with("_pipe");
}

double Demuxer::period_seconds() const {
  for (const AVRational rate :
       {av_guess_frame_rate(input_.get(), stream_, nullptr), stream_->avg_frame_rate}) {
    // A rate of 1000 or more is really the time base.
    if (rate.num > 0 && rate.den > 0 && av_q2d(rate) < 1000) {
      return av_q2d(av_inv_q(rate));
    }
  }
  return kDefaultPeriodSeconds;
}

std::optional<double> Demuxer::length_seconds() const {
  if (input_->duration_estimation_method == AVFMT_DURATION_FROM_BITRATE) {
    return std::nullopt;
  }
  if (stream_->duration > 0) {
    return stream_->duration * av_q2d(stream_->time_base);
  }
  if (input_->duration > 0) {
    return static_cast<double>(input_->duration) / AV_TIME_BASE;
  }
  return std::nullopt;
}

double Demuxer::timeout_seconds() const {
  constexpr double kMinForFile = 10;  // A generous timeout, since a file is not retried.
  // A live playlist is silent between its segments, which rarely last over ten seconds.
  constexpr double kMinForPlaylist = 30;
  const double min_for_camera = input_ && is_playlist() ? kMinForPlaylist : 0;
  return std::max(camera_timeout_seconds_, is_camera_ ? min_for_camera : kMinForFile);
}

void Demuxer::renew_deadline() {
  if (!file_) {
    deadline_->renew(timeout_seconds());
  }
}

std::string Demuxer::explain(int status) const {
  if (deadline_->stop.stop_requested()) {
    return "stopped before it answered";
  }
  if (tls_ && !tls_->refusal().empty()) {
    return tls_->refusal();
  }
  if (deadline_->has_expired()) {
    return fmt::format("no video came for {} s", timeout_seconds());
  }
  return av::describe(status);
}

}  // namespace framejet
