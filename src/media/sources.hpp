#pragma once

#include <string>
#include <vector>

#include "media/reader.hpp"

namespace framejet {

struct MediaListing {
  std::vector<MediaSource> sources;
  std::string left_out;  ///< Counts what else a folder or a pattern holds, as in "2 subfolders".
};

/// Does the work of `find_sources`, which also logs what is left out.
MediaListing list_media(const std::string& uri);

}  // namespace framejet
