#pragma once

#include <string_view>

namespace framejet {

/// Whether a folder or a pattern takes a file of this name for a video.
bool is_video_name(std::string_view path);

}  // namespace framejet
