#pragma once

#include <memory>

#include "media/demux/demuxer.hpp"
#include "media/reader.hpp"

namespace framejet {

std::unique_ptr<Reader> open_video_reader(const MediaSource& source, const ReadOptions& options,
                                          std::unique_ptr<Demuxer> demuxer);

}  // namespace framejet
