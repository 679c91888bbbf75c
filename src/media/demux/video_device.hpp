#pragma once

#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// True for a V4L2 device, also while it is unplugged.
bool is_video_device(const std::string& path);

/// FFmpeg's reader for those. Throws a SourceError with the bare cause.
const AVInputFormat& video_device_format();

/// Gives a device's packet bytes of its own. Those that it comes with belong to the driver, which
/// has only a few buffers, and they vanish when the device is closed.
void detach_from_device(AVPacket& packet);

}  // namespace framejet
