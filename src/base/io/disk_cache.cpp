#include "base/io/disk_cache.hpp"

#include <xxhash.h>

#include <cstdlib>
#include <utility>

#include "base/io/files.hpp"
#include "base/log.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

// A cache file holds the hash of its content, followed by the content.
constexpr std::size_t kHashDigits = 32;
constexpr std::int64_t kMaxEntryBytes = 256 << 20;

}  // namespace

std::string content_hash(std::string_view content) {
  const XXH128_hash_t hash = XXH3_128bits(content.data(), content.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string default_cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"FRAMEJET_CACHE", ""}, {"XDG_CACHE_HOME", "/framejet"}, {"HOME", "/.cache/framejet"}};
  for (const auto& [variable, suffix] : kPlaces) {
    const char* base = std::getenv(variable);
    if (base != nullptr && *base != '\0') {
      return std::string(base) + suffix;
    }
  }
  return "";
}

std::optional<std::string> DiskCache::load(std::string_view key) {
  if (folder_.empty()) {
    return std::nullopt;
  }
  std::string entry;
  try {
    entry = read_file(path_of(key), kMaxEntryBytes);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (entry.size() < kHashDigits ||
      !entry.starts_with(content_hash(std::string_view(entry).substr(kHashDigits)))) {
    std::call_once(reported_damage_,
                   [&] { log::warning("{} holds damaged entries; making them again", folder_); });
    return std::nullopt;
  }
  return entry.substr(kHashDigits);
}

void DiskCache::store(std::string_view key, std::string_view content) {
  if (folder_.empty()) {
    return;
  }
  try {
    write_file_atomically(path_of(key), content_hash(content).append(content));
  } catch (const Error& error) {
    std::call_once(reported_unwritable_, [&] {
      log::warning("cannot write the cache, so the next start will be slow too: {}", error.what());
    });
  }
}

std::string DiskCache::path_of(std::string_view key) const {
  return folder_ + '/' + content_hash(key);
}

}  // namespace framejet
