#pragma once

#include <optional>
#include <string>
#include <vector>

#include "media/ffmpeg.hpp"

namespace framejet {

/// In their order, without cover pictures.
std::vector<AVStream*> video_streams(const AVFormatContext& input);

/// The stream with this number, or else the one with the most pixels. Null if there is none.
AVStream* choose_video_stream(const std::vector<AVStream*>& videos, std::optional<int> number);

/// As in "0 (h264, 640x360), 1 (hevc, 1920x1080)".
std::string list_video_streams(const std::vector<AVStream*>& videos);

}  // namespace framejet
