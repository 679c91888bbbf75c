#pragma once

#include <memory>

#include "media/reader.hpp"
#include "media/receiver.hpp"

namespace framejet {

/// It starts to connect, and never fails.
std::unique_ptr<Reader> open_camera_reader(const MediaSource& source, const ReadOptions& options,
                                           FirstAttempt first = {});

}  // namespace framejet
