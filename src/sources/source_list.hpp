#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "media/reader.hpp"

namespace framejet {

class PushQueue;

/// One sequence of frames. A configured folder may stand for many.
struct Source {
  SourceConfig config;
  MediaSource media;
  std::string name;       ///< In results. Unique in the run.
  std::string file_name;  ///< What `{source}` stands for. Unique too.
  std::shared_ptr<PushQueue>
      push_queue;  ///< If it is pushed. Its media is then a video in name alone.
};

struct SourceList {
  struct Missing {
    std::string name;
    std::string uri;
    std::string error;
  };

  std::vector<Source> found;
  std::vector<Missing> missing;
};

using FindSources = std::function<std::vector<MediaSource>(const std::string& uri)>;

SourceList list_sources(std::span<const SourceConfig> configs, const FindSources& find);

/// For each path a different name without extension, which is safe in any file system or shell.
/// It is the path's own stem where that is enough.
std::vector<std::string> distinct_file_names(std::span<const std::string> paths);

}  // namespace framejet
