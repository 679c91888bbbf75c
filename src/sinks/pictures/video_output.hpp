#pragma once

#include <memory>

#include "media/encode/video_recorder.hpp"
#include "media/encode/writer.hpp"
#include "sinks/output_monitor.hpp"

namespace framejet {

/// Draws on the caller's thread, and encodes and writes on one of its own. A live source drops the
/// frames that it has no time for, and goes on in a new file after a failure.
std::unique_ptr<VideoWriter> open_video_output(const VideoRecorder::Options& options,
                                               std::shared_ptr<OutputMonitor> monitor);

}  // namespace framejet
