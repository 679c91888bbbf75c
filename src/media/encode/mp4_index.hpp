#pragma once

#include <stop_token>
#include <string>

namespace framejet {

/// Replaces a fragmented MP4 or QuickTime file by a plain one with the same packets, whose index
/// lets every player seek and tell the number of frames. After a `stop`, or if the disk has no room
/// for the copy, the fragmented file stays: it holds all the frames too.
void rewrite_with_index(const std::string& path, const char* muxer, double last_frame_seconds,
                        const std::stop_token& stop);

}  // namespace framejet
