#include "media/demux/stream_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <tuple>

namespace framejet {

std::vector<AVStream*> video_streams(const AVFormatContext& input) {
  std::vector<AVStream*> videos;
  for (AVStream* stream : std::span(input.streams, input.nb_streams)) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
        (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0) {
      videos.push_back(stream);
    }
  }
  return videos;
}

AVStream* choose_video_stream(const std::vector<AVStream*>& videos, std::optional<int> number) {
  if (number || videos.empty()) {
    return number.value_or(0) < std::ssize(videos) ? videos[number.value_or(0)] : nullptr;
  }
  return *std::ranges::max_element(videos, {}, [](const AVStream* stream) {
    const AVCodecParameters& video = *stream->codecpar;
    const bool is_still = stream->nb_frames == 1;  // A poster may be larger than its video.
    return std::tuple(!is_still, std::int64_t{video.width} * video.height,
                      (stream->disposition & AV_DISPOSITION_DEFAULT) != 0, video.bit_rate);
  });
}

std::string list_video_streams(const std::vector<AVStream*>& videos) {
  std::string list;
  for (std::size_t i = 0; i < videos.size(); ++i) {
    const AVCodecParameters& video = *videos[i]->codecpar;
    list += fmt::format("{}{} ({}{})", i > 0 ? ", " : "", i, avcodec_get_name(video.codec_id),
                        video.width > 0 ? fmt::format(", {}x{}", video.width, video.height) : "");
  }
  return list;
}

}  // namespace framejet
