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

/// Results that can be made again, in files named by the hash of all that they depend on. Any
/// number of threads and processes may share a folder. A cache never fails its caller: an entry
/// that is damaged or cannot be written is a miss, reported once.
class DiskCache {
 public:
  /// With an empty `folder`, nothing is kept.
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
