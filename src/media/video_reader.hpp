#pragma once

#include <memory>

#include "media/reader.hpp"

namespace framejet {

std::unique_ptr<Reader> open_video_reader(const MediaSource& source, const ReadOptions& options);

}  // namespace framejet
