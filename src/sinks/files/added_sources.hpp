#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sinks/files/file_guard.hpp"
#include "sources/source_list.hpp"

namespace framejet {

/// Picks unused output file names for sources that are added to a running pipeline. Sources that
/// have left are forgotten, since their files are found on disk. Thread-safe.
class AddedSources {
 public:
  using Names = std::map<std::string, std::string>;
  using PathsOf = std::function<std::vector<std::string>(const std::string& file_name)>;

  struct Entry {
    std::string stream_name;         ///< What `{source}` stands for in a stream's URL.
    Names image_names;               ///< What `{file}` stands for, by path.
    Names rule_names;                ///< What `{rule}` stands for.
    std::vector<std::string> files;  ///< Each output's `file_identity`, set by `admit`.
  };

  /// If `why_only_one` is not empty, `admit` refuses a second source with that error.
  AddedSources(std::span<const Source> first_sources, std::string why_only_one);

  /// Returns the source's file name: `entry.stream_name`, with a number added if an output path
  /// exists or is taken by `claimed` or another source. Throws ConfigError.
  std::string admit(Entry entry, const PathsOf& paths_of, const FileGuard& claimed);
  void forget(const std::string& file_name);
  /// Null for a source that was configured at the start.
  std::shared_ptr<const Entry> find(const std::string& file_name) const;

 private:
  bool is_free(const std::string& path, const FileGuard& claimed) const;

  mutable std::mutex mutex_;
  std::string why_only_one_;
  bool has_had_a_source_;
  std::set<std::string> names_;  ///< The file and stream names in use.
  std::set<std::string> files_;
  std::map<std::string, std::shared_ptr<const Entry>> entries_;  ///< By file name.
};

}  // namespace framejet
