#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace framejet {

struct PathList {
  std::vector<std::string> paths;
  std::size_t hidden = 0;          ///< The number of skipped names that begin with a dot.
  std::size_t unread_folders = 0;  ///< The number of unreadable folders under `**`.
};

/// Throws a SourceError that names the folder.
PathList list_folder(const std::string& folder);

/// Expands a glob pattern. `**` at the start of a name matches any number of folders, follows
/// links, and enters each folder once. A pattern with `**` matches only files.
PathList expand_pattern(const std::string& pattern);

}  // namespace framejet
