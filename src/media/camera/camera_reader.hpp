#pragma once

#include <memory>

#include "media/camera/receiver.hpp"
#include "media/reader.hpp"

namespace framejet {

/// It starts to connect, and never fails.
std::unique_ptr<Reader> open_camera_reader(const MediaSource& source, const ReadOptions& options,
                                           FirstAttempt first = {});

}  // namespace framejet
