#pragma once

#include <string_view>

namespace framejet {

/// Whether a file with this name counts as a video when a folder or a pattern is expanded.
bool is_video_name(std::string_view path);

}  // namespace framejet
