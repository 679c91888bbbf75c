#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>

#include "media/input_file.hpp"
#include "media/packet_source.hpp"

namespace framejet {

/// The packets of the video in a file or at a URL.
class Demuxer final : public PacketSource {
 public:
  /// Throws a SourceError with the bare cause.
  Demuxer(const std::string& location, std::stop_token stop);

  /// A stop and a failure end it too.
  Next next(AVPacket& packet) override;
  /// Why the packets ended before the video did, or empty.
  const std::string& failure() const { return failure_; }
  /// Known from the start, though the packets before the cut can be read.
  bool is_cut() const { return cut_; }

  /// Goes to a keyframe at or before a timestamp. False, with nothing changed, if it cannot.
  bool seek(double stamp_seconds);

  const AVStream& stream() const { return *stream_; }
  /// False for a bare stream, whose timestamps are FFmpeg's guesses.
  bool has_timestamps() const;
  /// True for broadcast formats, whose clock may start anew at any packet.
  bool clock_may_jump() const;
  /// The usual time between two frames.
  double period_seconds() const;
  std::optional<double> length_seconds() const;
  const AVCodecParameters& parameters() const override { return *stream_->codecpar; }
  AVRational time_base() const override { return stream_->time_base; }
  AVRational pixel_aspect(AVFrame& frame) const override;

 private:
  using Clock = std::chrono::steady_clock;

  static int should_give_up(void* self) noexcept;
  void open_file(const std::string& path);
  void open_url(const std::string& url);
  int open(const std::string& url, const AVInputFormat* format, av::Options& options);
  void choose_stream();
  void renew_deadline();
  std::string explain(int status) const;

  std::stop_token stop_;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::optional<InputFile> file_;
  av::InputPtr input_;
  AVStream* stream_ = nullptr;
  bool cut_ = false;
  std::string failure_;
};

}  // namespace framejet
