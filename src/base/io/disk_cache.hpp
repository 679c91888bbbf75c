#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace framejet {

/// 128 bits of XXH3, as 32 hexadecimal digits.
std::string content_hash(std::string_view content);

/// `$FRAMEJET_CACHE`, else `framejet` in `$XDG_CACHE_HOME` or `~/.cache`. Empty if none is set.
std::string default_cache_folder();

/// An on-disk cache, with one file for each key. Threads and processes may share a folder. It never
/// throws: a damaged or unwritable entry counts as a miss, and is logged once.
class DiskCache {
 public:
  /// An empty `folder` disables the cache.
  explicit DiskCache(std::string folder = default_cache_folder()) : folder_(std::move(folder)) {}

  std::optional<std::string> load(std::string_view key);
  void store(std::string_view key, std::string_view content);

 private:
  std::string path_of(std::string_view key) const;

  std::string folder_;
  std::once_flag reported_damage_;
  std::once_flag reported_unwritable_;
};

}  // namespace framejet
