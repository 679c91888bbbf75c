#pragma once

#include <memory>

#include "media/camera/receiver.hpp"
#include "media/reader.hpp"

namespace framejet {

/// Starts connecting in the background. Connection failures go to ReadOptions::on_down.
std::unique_ptr<Reader> open_camera_reader(const MediaSource& source, const ReadOptions& options,
                                           FirstAttempt first = {});

}  // namespace framejet
