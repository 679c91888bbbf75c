#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "framejet/error.hpp"
#include "media/demux/input_file.hpp"
#include "media/demux/io_deadline.hpp"
#include "media/demux/loop_timestamps.hpp"
#include "media/demux/packet_source.hpp"
#include "media/demux/tls_check.hpp"
#include "media/reader.hpp"

namespace framejet {

/// A server has refused the user and password, or wants some.
class LoginError : public SourceError {
  using SourceError::SourceError;
};

/// Which part of an input to read.
struct DemuxOptions {
  std::optional<int> stream;  ///< As ReadOptions::stream.
  int segments_back = 1;      ///< From the end of a live playlist.
  bool takes_image = false;   ///< The caller asks for `take_image` before anything else.
};

/// The packets of the video in a file, at a URL or of a device.
class Demuxer final : public PacketSource {
 public:
  /// Throws a SourceError with the bare cause.
  Demuxer(const std::string& location, std::stop_token stop, const Access& access = {},
          const DemuxOptions& selection = {});

  /// The bytes of an image file that the input turned out to be. There are then no packets.
  std::optional<std::string> take_image() { return std::exchange(image_, {}); }

  /// As it was told, or else as what it has opened looks.
  bool is_camera() const { return is_camera_; }
  /// HLS or DASH.
  bool is_playlist() const;
  /// Says which video stream is read, if there was a choice to make.
  void log_stream_choice(const std::string& name) const;
  /// In place of the one that it was made with.
  void stop_with(std::stop_token stop) { deadline_->stop = std::move(stop); }
  /// From now on it starts again at the end, if it can, and the timestamps run on.
  void repeat() { loop_.emplace(); }
  bool has_repeated() const { return loop_ && loop_->has_repeated(); }

  /// A stop and a failure end it too.
  Next next(AVPacket& packet) override;
  /// Why the packets ended before the video did, or empty.
  const std::string& failure() const { return failure_; }
  /// Known from the start, though the packets before the cut can be read.
  bool is_truncated() const { return is_truncated_; }

  /// Goes to a keyframe at or before a timestamp. False, with nothing changed, if it cannot.
  bool seek(double stamp_seconds);

  const AVStream& stream() const { return *stream_; }
  /// False for a bare stream, whose timestamps are FFmpeg's guesses.
  bool has_timestamps() const;
  /// False also for pictures that simply follow each other, which FFmpeg stamps as it pleases.
  bool states_times() const;
  /// True for broadcast formats, whose clock may start anew at any packet.
  bool clock_may_jump() const;
  /// The usual time between two frames.
  double period_seconds() const;
  std::optional<double> length_seconds() const;
  const AVCodecParameters& parameters() const override { return *stream_->codecpar; }
  AVRational time_base() const override { return stream_->time_base; }
  AVRational pixel_aspect(AVFrame& frame) const override;

 private:
  void open_file(const std::string& path);
  bool read_image(AVIOContext* input);
  void open_url(const std::string& url, const Access& access);
  void connect(const std::string& location, const AVInputFormat* format,
               std::unique_ptr<av::Options> options, const Access& access);
  bool seems_endless(const std::string& url) const;
  void choose_stream();
  void pick_stream();
  void await_stream();
  std::string explain_no_video() const;
  int read(AVPacket& packet);
  bool is_seekable() const;
  bool rewind();
  double timeout_seconds() const;
  void renew_deadline();
  std::string explain(int status) const;

  std::shared_ptr<IoDeadline> deadline_ = std::make_shared<IoDeadline>();
  double camera_timeout_seconds_;
  bool is_device_;
  bool is_camera_;
  DemuxOptions selection_;
  bool is_weak_match_ = false;  ///< The file only resembles its format, and its name does not help.
  std::shared_ptr<TlsCheck> tls_;
  av::PacketPtr first_packet_;  ///< If it had to be read to find the stream.
  std::optional<LoopTimestamps> loop_;
  std::optional<InputFile> file_;
  av::InputPtr input_;
  AVStream* stream_ = nullptr;
  bool is_truncated_ = false;
  std::string failure_;
  std::optional<std::string> image_;
};

}  // namespace framejet
