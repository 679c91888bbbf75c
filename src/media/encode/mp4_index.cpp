
#include <unistd.h>

#include <cmath>

#include "base/log.hpp"
#include "media/encode/muxer.hpp"

namespace framejet {
namespace {

void copy_with_index(const std::string& path, const char* muxer, double last_frame_seconds,
                     const std::stop_token& stop) {
  AVFormatContext* opened = nullptr;
  const int opening =
      avformat_open_input(&opened, ("file:" + path).c_str(), av_find_input_format("mov"), nullptr);
  const av::InputPtr input(opened);
  Muxer copy(path, IfExists::kReplace, muxer);
  copy.check(opening);

  const AVStream& from = *input->streams[0];
  AVStream& to = copy.stream();
  copy.check(avcodec_parameters_copy(to.codecpar, from.codecpar));
  to.time_base = from.time_base;
  to.sample_aspect_ratio = to.codecpar->sample_aspect_ratio = from.sample_aspect_ratio;
  copy.write_header({});

  const av::PacketPtr packet = av::make_packet();
  for (int status = 0; (status = av_read_frame(input.get(), packet.get())) != AVERROR_EOF;) {
    copy.check(status);
    if (stop.stop_requested()) {
      return;
    }
    packet->dts = packet->pts;  // Our encoder makes no B-frames.
    // The demuxer gives no durations, and the muxer needs only the last frame's.
    packet->duration = std::llround(last_frame_seconds / av_q2d(from.time_base));
    av_packet_rescale_ts(packet.get(), from.time_base, to.time_base);
    copy.write(*packet);
    av_packet_unref(packet.get());
  }
  copy.finish();
  copy.output_file().publish();
}

}  // namespace

void rewrite_with_index(const std::string& path, const char* muxer, double last_frame_seconds,
                        const std::stop_token& stop) {
  // Without a temporary file, the copy would overwrite its own input.
  std::error_code is_gone;
  const std::filesystem::path folder = std::filesystem::canonical(path, is_gone).parent_path();
  if (stop.stop_requested() || is_pipe_or_device(path) || access(folder.c_str(), W_OK) != 0) {
    return;
  }
  try {
    copy_with_index(path, muxer, last_frame_seconds, stop);
  } catch (const OutputError& error) {
    log::info("{}; the video is whole, but stays fragmented", error.what());
  }
}

}  // namespace framejet
