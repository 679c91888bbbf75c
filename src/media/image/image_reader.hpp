#pragma once

#include <memory>
#include <string>

#include "media/reader.hpp"

namespace framejet {

/// For one image, or a set. `content` is that of a pipe or a URL, which has been read already.
std::unique_ptr<Reader> open_image_reader(const MediaSource& source, const ReadOptions& options,
                                          std::string content = {});

}  // namespace framejet
