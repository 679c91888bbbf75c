#pragma once

#include <functional>
#include <optional>
#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// If a just-probed pipe or URL starts with an image that FFmpeg would misread, returns all its
/// bytes for `open_image_file`. Other input is left unread, as it may be an endless stream.
std::optional<std::string> read_streamed_image(AVIOContext& input,
                                               const std::function<void()>& on_progress);

}  // namespace framejet
