#pragma once

#include <stop_token>
#include <string>

namespace framejet {

/// Remuxes a fragmented MP4 or QuickTime file into one with a full index, so that every player can
/// seek and count frames. If stopped, or if the disk is full, the fragmented file is kept.
void rewrite_with_index(const std::string& path, const char* muxer, double last_frame_seconds,
                        const std::stop_token& stop);

}  // namespace framejet
