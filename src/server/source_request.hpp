#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "framejet/config.hpp"
#include "server/http.hpp"

namespace framejet {

struct SourceRequest {
  SourceConfig source;  ///< It has a name.
  std::vector<RuleConfig> rules;
};

/// With their links resolved. Throws a ConfigError for one that is no folder.
std::vector<std::filesystem::path> resolve_folders(std::span<const std::string> folders);

/// Reads a body of JSON or YAML: the pipeline file's keys of a source, and `rules`. Whatever it
/// says, the result reads only a camera or one file within `folders`, and writes no file. Throws
/// HttpError.
SourceRequest read_source_request(const HttpRequest& request,
                                  std::span<const std::filesystem::path> folders);

}  // namespace framejet
