#pragma once

#include <memory>
#include <string>

#include "media/reader.hpp"

namespace framejet {

/// Reads one image or a set. `content` holds the bytes if they came from a pipe or a URL.
std::unique_ptr<Reader> open_image_reader(const MediaSource& source, const ReadOptions& options,
                                          std::string content = {});

}  // namespace framejet
