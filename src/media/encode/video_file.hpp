#pragma once

#include <deque>
#include <optional>
#include <stop_token>
#include <string>

#include "cuda/stream.hpp"
#include "media/encode/muxer.hpp"

namespace framejet {

struct VideoContainer;

/// One file of H.264, which plays however the process ends: it appears with its first frame in it,
/// and grows by whole pieces of at most a second. After an OutputError it takes no more.
class VideoFile {
 public:
  struct Options {
    IfExists if_exists = IfExists::kReplace;
    bool is_live = false;                  ///< The encoder then holds no frame back.
    const cuda::Stream* stream = nullptr;  ///< For NVENC. It must outlive the file.
    std::stop_token stop;                  ///< After it, `finish` does only what it must.
  };

  /// `like` gives the size and colours, and `period` the usual time between frames.
  VideoFile(std::string path, const AVFrame& like, double period, Options options);

  /// `time` counts from the file's first frame.
  void add(AVFrame& frame, double time, double duration);
  void finish();

  bool is_published() const { return is_published_; }

 private:
  void encode_frame(const AVFrame* frame);
  void write_packet(AVPacket& packet);
  void publish_with(AVPacket& first);

  std::string path_;
  const VideoContainer& container_;
  Options options_;
  av::CodecPtr encoder_;
  AVRational file_tick_{};
  std::int64_t next_file_tick_ = 0;
  double last_duration_ = 0;
  std::deque<std::int64_t> durations_;  ///< Of the frames that are inside the encoder.
  av::PacketPtr first_packet_;          ///< It waits for the second, which tells how long it lasts.
  std::optional<Muxer> file_;
  bool is_published_ = false;
};

}  // namespace framejet
