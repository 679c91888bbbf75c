#pragma once

#include <optional>
#include <string>
#include <vector>

#include "media/ffmpeg.hpp"

namespace framejet {

/// Returns the video streams in order, without cover art.
std::vector<AVStream*> video_streams(const AVFormatContext& input);

/// Returns `videos[number]`, or by default the highest resolution. Null if there is none.
AVStream* choose_video_stream(const std::vector<AVStream*>& videos, std::optional<int> number);

/// Formats the streams as in "0 (h264, 640x360), 1 (hevc, 1920x1080)".
std::string list_video_streams(const std::vector<AVStream*>& videos);

}  // namespace framejet
