#pragma once

#include <memory>

#include "media/reader.hpp"

namespace framejet {

/// For one image, or a set.
std::unique_ptr<Reader> open_image_reader(const MediaSource& source, const ReadOptions& options);

}  // namespace framejet
