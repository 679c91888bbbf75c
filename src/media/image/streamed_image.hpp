#pragma once

#include <functional>
#include <optional>
#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// For a pipe or a URL that has just been probed. If it begins with an image that FFmpeg would get
/// wrong, this reads it to its end for `open_image_file`. Anything else is left as it is, since it
/// may be an endless stream of pictures. Throws a SourceError with the bare cause.
std::optional<std::string> read_streamed_image(AVIOContext& input,
                                               const std::function<void()>& on_progress);

}  // namespace framejet
