#pragma once

#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// True for a V4L2 device, also while it is unplugged.
bool is_video_device(const std::string& path);

/// Returns FFmpeg's V4L2 input format, or throws SourceError.
const AVInputFormat& video_device_format();

/// Copies a packet's data out of the driver's buffer. The driver has only a few buffers, and they
/// vanish when the device is closed.
void detach_from_device(AVPacket& packet);

}  // namespace framejet
