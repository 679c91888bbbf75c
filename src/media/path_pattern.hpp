#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace framejet {

struct PathList {
  std::vector<std::string> paths;  ///< In no order.
  std::size_t hidden = 0;          ///< Files and folders whose names begin with a dot.
  std::size_t unread_folders = 0;  ///< Those that `**` met, but may not read.
};

/// Throws a SourceError that names the folder.
PathList list_folder(const std::string& folder);

/// The paths that match a shell's pattern. `**` at the start of a name stands for any number of
/// folders. It follows links to folders, and enters each folder once. With `**`, only files match.
PathList expand_pattern(const std::string& pattern);

}  // namespace framejet
