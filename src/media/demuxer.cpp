#include "media/demuxer.hpp"

#include <cmath>
#include <filesystem>
#include <span>
#include <vector>

extern "C" {
#include <libavutil/avstring.h>
}

#include "framejet/error.hpp"
#include "media/describe.hpp"
#include "media/file_types.hpp"
#include "media/timeline.hpp"
#include "media/url.hpp"

namespace framejet {
namespace {

constexpr std::chrono::seconds kNetworkPatience{10};
constexpr std::string_view kNotMedia = "not a video or an image in a known format";

std::span<AVStream*> streams_of(const AVFormatContext& input) {
  return {input.streams, input.nb_streams};
}

bool is_video(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

/// FFmpeg can show text files as video.
bool renders_text(const AVInputFormat& format) {
  return av_match_name(format.name, "tty,bin,xbin,adf,idf") != 0;
}

/// Decodes a few frames of each stream, but none beyond the picture limit.
void study_streams(AVFormatContext& input) {
  std::vector<AVDictionary*> options(input.nb_streams);
  for (AVDictionary*& entry : options) {
    av_dict_set_int(&entry, "max_pixels", kMaxPicturePixels, 0);
  }
  // What it fails to learn, the decoder either finds out or reports.
  avformat_find_stream_info(&input, options.empty() ? nullptr : options.data());
  for (AVDictionary*& entry : options) {
    av_dict_free(&entry);
  }
}

}  // namespace

Demuxer::Demuxer(const std::string& location, std::stop_token stop) : stop_(std::move(stop)) {
  if (std::error_code missing; is_url(location) && !std::filesystem::exists(location, missing)) {
    open_url(location);
  } else {
    open_file(location);
  }
  choose_stream();
}

void Demuxer::open_file(const std::string& path) {
  file_.emplace(path, stop_);
  if (file_->is_empty()) {
    throw SourceError("the file is empty");
  }
  cut_ = file_->is_cut();

#if LIBAVFORMAT_VERSION_MAJOR >= 59
  const AVInputFormat* format = nullptr;
#else
  AVInputFormat* format = nullptr;
#endif
  // Without the name, so that only content counts. Any large binary file faintly resembles some
  // format: a faint match needs the extension's support.
  const int score = av_probe_input_buffer2(file_->io(), &format, "", nullptr, 0, 0);
  if (score < 0 && score != AVERROR_INVALIDDATA) {
    throw SourceError("{}", explain(score));
  }
  if (score < 0 || renders_text(*format) ||
      (score < AVPROBE_SCORE_EXTENSION && !has_video_extension(path))) {
    throw SourceError("{}", kNotMedia);
  }

  // A playlist may name other files, but must not lead onto the network.
  av::Options options{{"protocol_whitelist", "file"}};
  av::take_complaint();
  if (const int status = open("file:" + path, format, options); status < 0) {
    const std::string complaint = av::take_complaint();
    if (complaint.starts_with("moov atom not found")) {
      throw SourceError("the MP4 has no index: it is cut short, or its recording never finished");
    }
    if (cut_) {
      throw SourceError("the file is cut short, within its header or index");
    }
    throw SourceError("cannot be read as {}: {}", format->name,
                      complaint.empty() ? explain(status) : complaint);
  }
}

void Demuxer::open_url(const std::string& url) {
  // Over UDP, a busy receiver loses packets.
  av::Options options{{"rtsp_flags", "prefer_tcp"}};
  renew_deadline();
  if (const int status = open(url, nullptr, options); status < 0) {
    throw SourceError("{}", explain(status));
  }
  if (renders_text(*input_->iformat)) {
    throw SourceError("{}", kNotMedia);
  }
}

int Demuxer::open(const std::string& url, const AVInputFormat* format, av::Options& options) {
  AVFormatContext* input = av::allocated(avformat_alloc_context());
  input->interrupt_callback = {should_give_up, this};
  input->pb = file_ ? file_->io() : nullptr;
  // It frees the context if it fails. The cast is for FFmpeg 4.
  const int status = avformat_open_input(&input, url.c_str(), const_cast<AVInputFormat*>(format),
                                         options.address());
  input_.reset(input);
  return status;
}

void Demuxer::choose_stream() {
  const auto choose = [&] {
    const int best = av_find_best_stream(input_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
    stream_ = best >= 0 && is_video(*input_->streams[best]) ? input_->streams[best] : nullptr;
    for (AVStream* stream : streams_of(*input_)) {
      if (stream_ == nullptr && is_video(*stream)) {
        stream_ = stream;
      }
    }
    if (stream_ != nullptr) {
      check_picture_size({stream_->codecpar->width, stream_->codecpar->height});
    }
  };
  choose();  // Refuses what the header already shows to be too large.
  renew_deadline();
  study_streams(*input_);
  choose();

  if (stream_ == nullptr) {
    const bool has_audio =
        av_find_best_stream(input_.get(), AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0) >= 0;
    throw SourceError("{}", cut_        ? "the file is cut short, before its video"
                            : has_audio ? "it holds sound, but no video"
                                        : "it holds no video");
  }
  for (AVStream* stream : streams_of(*input_)) {
    stream->discard = stream == stream_ ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
  }
}

PacketSource::Next Demuxer::next(AVPacket& packet) {
  // Most demuxers find their way again after bad data; some report it for ever.
  constexpr int kMaxFailuresInARow = 1000;
  int status = 0;
  renew_deadline();
  for (int failures = 0; failures < kMaxFailuresInARow && should_give_up(this) == 0;) {
    av_packet_unref(&packet);
    status = av_read_frame(input_.get(), &packet);
    if (status >= 0) {
      const bool is_stump = cut_ && (packet.flags & AV_PKT_FLAG_CORRUPT) != 0;
      if (packet.stream_index == stream_->index && packet.size > 0 && !is_stump) {
        return Next::kPacket;
      }
    } else if (status == AVERROR_INVALIDDATA || status == AVERROR(EAGAIN)) {
      ++failures;
    } else {
      break;
    }
  }

  // Some demuxers report a failed read as the end.
  if (status == AVERROR_EOF && input_->pb != nullptr && input_->pb->error < 0) {
    status = input_->pb->error;
  }
  if (stop_.stop_requested()) {
    failure_.clear();
  } else if (cut_) {
    failure_ = "the file is cut short";
  } else if (status != AVERROR_EOF || Clock::now() > deadline_) {
    failure_ = explain(status);
  }
  return Next::kEnd;
}

bool Demuxer::seek(double stamp_seconds) {
  // Where the clock may start anew, a timestamp does not name one place.
  const bool seekable = input_->pb != nullptr && (input_->pb->seekable & AVIO_SEEKABLE_NORMAL) != 0;
  if (!seekable || !has_timestamps() || clock_may_jump()) {
    return false;
  }
  renew_deadline();
  const double ticks = std::min(stamp_seconds / av_q2d(stream_->time_base), 0x1p60);
  return av_seek_frame(input_.get(), stream_->index, std::llround(ticks), AVSEEK_FLAG_BACKWARD) >=
         0;
}

bool Demuxer::has_timestamps() const {
  // FFmpeg 4.4 does not flag these two, and times their first frames at 25 a second.
  return (input_->iformat->flags & AVFMT_NOTIMESTAMPS) == 0 &&
         av_match_name(input_->iformat->name, "h264,hevc") == 0;
}

bool Demuxer::clock_may_jump() const { return (input_->iformat->flags & AVFMT_TS_DISCONT) != 0; }

double Demuxer::period_seconds() const {
  for (const AVRational rate :
       {av_guess_frame_rate(input_.get(), stream_, nullptr), stream_->avg_frame_rate}) {
    // A rate in the thousands is a clock's tick that was mistaken for one.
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

AVRational Demuxer::pixel_aspect(AVFrame& frame) const {
  return av_guess_sample_aspect_ratio(input_.get(), stream_, &frame);
}

int Demuxer::should_give_up(void* self) noexcept {
  const Demuxer& demuxer = *static_cast<Demuxer*>(self);
  return demuxer.stop_.stop_requested() || Clock::now() > demuxer.deadline_ ? 1 : 0;
}

void Demuxer::renew_deadline() {
  if (!file_) {
    deadline_ = Clock::now() + kNetworkPatience;
  }
}

std::string Demuxer::explain(int status) const {
  if (stop_.stop_requested()) {
    return "stopped before it answered";
  }
  if (Clock::now() > deadline_) {
    return fmt::format("no video came for {} seconds", kNetworkPatience.count());
  }
  return av::describe(status);
}

}  // namespace framejet
