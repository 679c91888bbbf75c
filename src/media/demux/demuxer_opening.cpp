// The members of Demuxer that open a file, a URL or a device, and choose its stream.

#include <algorithm>
#include <span>
#include <vector>

extern "C" {
#include <libavutil/avstring.h>
}

#include "base/log.hpp"
#include "base/url.hpp"
#include "media/demux/demuxer.hpp"
#include "media/demux/stream_choice.hpp"
#include "media/demux/video_device.hpp"
#include "media/file_types.hpp"
#include "media/image/image_file.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {
namespace {

constexpr std::string_view kNotMedia = "not a video or an image in a known format";

std::span<AVStream*> streams_of(const AVFormatContext& input) {
  return {input.streams, input.nb_streams};
}

bool is_refused_login(int status, const std::string& logged) {
  // RTMP reports a refused login only in FFmpeg's log.
  return status == AVERROR_HTTP_UNAUTHORIZED || logged.starts_with("Incorrect username") ||
         logged.starts_with("Authentication failed");
}

/// These demuxers render text files as video.
bool renders_text(const AVInputFormat& format) {
  return av_match_name(format.name, "tty,bin,xbin,adf,idf") != 0;
}

/// Decodes a few frames of each stream to learn its parameters, within the picture size limit.
void probe_streams(AVFormatContext& input) {
  std::vector<AVDictionary*> options(input.nb_streams);
  for (AVDictionary*& entry : options) {
    av_dict_set_int(&entry, "max_pixels", kMaxPicturePixels, 0);
    av_dict_set(&entry, "skip_loop_filter", "all", 0);  // Nobody looks at these pixels.
  }
  // Errors are ignored: the decoder later finds the missing parameters or reports the failure.
  avformat_find_stream_info(&input, options.empty() ? nullptr : options.data());
  for (AVDictionary*& entry : options) {
    av_dict_free(&entry);
  }
}

}  // namespace

Demuxer::Demuxer(const std::string& location, std::stop_token stop, const Access& access,
                 const DemuxOptions& selection)
    : camera_timeout_seconds_(access.timeout_seconds),
      is_device_(is_video_device(location)),
      is_camera_(is_device_ || (is_remote(location) && access.is_camera.value_or(false))),
      selection_(selection) {
  stop_with(std::move(stop));
  if (is_device_) {
    connect(location, &video_device_format(), {}, access);
  } else if (is_remote(location)) {
    open_url(location, access);
  } else {
    open_file(location);
  }
  if (!image_) {
    choose_stream();
  }
}

bool Demuxer::read_image(AVIOContext* input) {
  if (selection_.takes_image && input != nullptr) {
    image_ = read_streamed_image(*input, [this] { renew_deadline(); });
  }
  return image_.has_value();
}

void Demuxer::open_file(const std::string& path) {
  file_.emplace(path, deadline_->stop);
  if (file_->is_empty()) {
    throw SourceError("the file is empty");
  }
  is_truncated_ = file_->is_truncated();

#if LIBAVFORMAT_VERSION_MAJOR >= 59
  const AVInputFormat* format = nullptr;
#else
  AVInputFormat* format = nullptr;
#endif
  // The file name is withheld, so that only the content decides the format.
  const int score = av_probe_input_buffer2(file_->io(), &format, "", nullptr, 0, 0);
  if (score < 0 && score != AVERROR_INVALIDDATA) {
    throw SourceError("{}", explain(score));
  }
  if (read_image(file_->io())) {
    return;
  }
  // Any large binary file weakly matches some format. So a low score counts only with a video
  // extension, or if a video stream is then found.
  is_weak_match_ = score < AVPROBE_SCORE_EXTENSION && !has_video_extension(path);
  if (score < 0 || renders_text(*format) ||
      (is_weak_match_ && score <= AVPROBE_SCORE_RETRY &&
       av_match_name(format->name, "mpeg,mpegts") == 0)) {
    throw SourceError("{}", kNotMedia);
  }

  // A local playlist may refer to other files, but not to URLs.
  av::Options options{{"protocol_whitelist", "file"}};
  av::take_logged_error();
  AVFormatContext* input = av::allocated(avformat_alloc_context());
  input->interrupt_callback = deadline_->as_callback();
  input->pb = file_->io();
  // avformat_open_input frees the context on failure.
  const int status =
      avformat_open_input(&input, ("file:" + path).c_str(), format, options.address());
  input_.reset(input);
  if (status < 0) {
    const std::string logged = av::take_logged_error();
    if (logged.starts_with("moov atom not found")) {
      throw SourceError("the MP4 has no index: it is cut short, or its recording never finished");
    }
    if (is_weak_match_) {
      throw SourceError("{}", kNotMedia);
    }
    if (is_truncated_) {
      throw SourceError("the file is cut short, within its header or index");
    }
    throw SourceError("cannot be read as {}: {}", format->name,
                      logged.empty() ? explain(status) : logged);
  }
}

void Demuxer::open_url(const std::string& url, const Access& access) {
  // Without audio, RTSP also stops shifting timestamps to synchronise the streams.
  av::Options options{{"allowed_media_types", "video"}};
  if (access.over_udp) {
    options.set("rtsp_transport", "udp");
    // A 4 MiB socket buffer, because a keyframe arrives in one burst.
    options.set("buffer_size", "4194304");
  } else {
    options.set("rtsp_flags", "prefer_tcp");
  }
  av_dict_set_int(options.address(), "live_start_index", -selection_.segments_back, 0);
  // Reload a live playlist often enough that only IoDeadline ends the wait for a segment.
  options.set("max_reload", "1000");
  // FFmpeg would mistake a HEIC for an MP4 without an index, so the raw bytes are requested.
  const bool is_heif = selection_.takes_image && has_heif_extension(path_of(url));
  connect(with_login(url, access.user, access.password),
          is_heif ? av_find_input_format("data") : nullptr, std::move(options), access);
  if (read_image(input_->pb)) {
    return;
  }
  if (renders_text(*input_->iformat)) {
    throw SourceError("{}", kNotMedia);
  }
  is_camera_ = access.is_camera.value_or(seems_endless(url));
}

void Demuxer::connect(const std::string& location, const AVInputFormat* format, av::Options options,
                      const Access& access) {
  renew_deadline();
  OpenResult opening =
      open_with_deadline(location, format, std::move(options), deadline_, TlsCheck(access));
  tls_ = opening.tls;
  input_ = std::move(opening.input);
  if (opening.status >= 0) {
    return;
  }
  const std::string logged = tls_ ? tls_->logged_error() : "";
  // A camera that has locked this host out answers 403, and retries may prolong the lockout.
  const bool has_login = !access.user.empty() || location.find('@') != std::string::npos;
  if (is_refused_login(opening.status, logged) ||
      (has_login && opening.status == AVERROR_HTTP_FORBIDDEN)) {
    throw LoginError(
        "{}: check `user` and `password`, and that the camera allows MD5 digests, since FFmpeg "
        "lacks SHA-256",
        opening.status == AVERROR_UNKNOWN ? logged : explain(opening.status));
  }
  throw SourceError("{}", logged.starts_with("Failed to resolve") ? "its name cannot be resolved"
                                                                  : explain(opening.status));
}

bool Demuxer::is_playlist() const { return av_match_name(input_->iformat->name, "hls,dash") != 0; }

/// Guesses whether a URL is a live stream. A server may omit the length of an ordinary file, so the
/// extension counts too.
bool Demuxer::seems_endless(const std::string& url) const {
  const char* format = input_->iformat->name;
  if (av_match_name(format, "mpjpeg") != 0) {
    return true;
  }
  const auto has_length = [](const AVStream* stream) { return stream->duration > 0; };
  if (input_->duration > 0 || std::ranges::any_of(streams_of(*input_), has_length)) {
    return false;
  }
  const std::string_view path = path_of(url);
  return is_playlist() ||
         (input_->pb != nullptr && avio_size(input_->pb) < 0 && !has_video_extension(path) &&
          !has_image_extension(path) && !std::string_view(format).ends_with("_pipe"));
}

void Demuxer::pick_stream() {
  stream_ = choose_video_stream(video_streams(*input_), selection_.stream);
  if (stream_ != nullptr) {
    check_picture_size({stream_->codecpar->width, stream_->codecpar->height});
  }
}

/// Some formats, such as RTMP's, announce a stream only with its first packet.
void Demuxer::await_stream() {
  const auto is_known = [&] {
    return stream_ != nullptr && parameters().codec_id != AV_CODEC_ID_NONE;
  };
  while (!is_known() && (stream_ != nullptr || (input_->ctx_flags & AVFMTCTX_NOHEADER) != 0)) {
    first_packet_ = av::make_packet();
    const int status = av_read_frame(input_.get(), first_packet_.get());
    if (deadline_->should_abort() ||
        (status < 0 && status != AVERROR(EAGAIN) && status != AVERROR_INVALIDDATA)) {
      first_packet_.reset();
      return;
    }
    pick_stream();
  }
}

std::string Demuxer::explain_no_video() const {
  if (const std::vector<AVStream*> videos = video_streams(*input_); !videos.empty()) {
    return fmt::format("it has no video stream {}, only {}", selection_.stream.value_or(0),
                       list_video_streams(videos));
  }
  if (deadline_->should_abort()) {
    return explain(AVERROR_EXIT);
  }
  if (is_truncated_) {
    return "the file is cut short, before its video";
  }
  const bool has_audio =
      av_find_best_stream(input_.get(), AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0) >= 0;
  return has_audio ? "it holds sound, but no video" : "it holds no video";
}

void Demuxer::log_stream_choice(const std::string& name) const {
  if (const std::vector<AVStream*> videos = video_streams(*input_);
      videos.size() > 1 && !selection_.stream) {
    log::info(
        "{}: reading video stream {}, the largest of {}; the source's `stream` chooses another",
        name, std::ranges::find(videos, stream_) - videos.begin(), list_video_streams(videos));
  }
}

void Demuxer::choose_stream() {
  pick_stream();  // Rejects an oversized picture before probing decodes it.
  renew_deadline();
  // Probing consumes seconds of a live stream, so a camera is probed only to choose among streams.
  if (!is_camera_) {
    probe_streams(*input_);
  } else if (!selection_.stream && video_streams(*input_).size() > 1) {
    constexpr double kMaxProbeSeconds = 7;  // FFmpeg's probing limit for MPEG-TS.
    deadline_->renew(timeout_seconds() + kMaxProbeSeconds);
    probe_streams(*input_);
  } else {
    await_stream();
  }
  pick_stream();

  if (is_weak_match_ && std::ranges::none_of(video_streams(*input_), [](const AVStream* video) {
        return video->codecpar->width > 0;
      })) {
    throw SourceError("{}", kNotMedia);
  }
  if (stream_ == nullptr) {
    throw SourceError("{}", explain_no_video());
  }
  for (AVStream* stream : streams_of(*input_)) {
    stream->discard = stream == stream_ ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
  }
}

}  // namespace framejet
