#pragma once

#include <string>
#include <vector>

#include "media/reader.hpp"

namespace framejet {

struct MediaListing {
  std::vector<MediaSource> sources;
  std::string left_out;  ///< Describes the skipped entries, as in "2 subfolders".
};

/// Like `find_sources`, but without the warning about skipped entries.
MediaListing list_media(const std::string& uri);

}  // namespace framejet
