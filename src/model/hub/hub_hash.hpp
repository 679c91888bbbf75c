#pragma once

#include <filesystem>
#include <string_view>

namespace framejet {

/// The hub's ETag of a large file is its SHA-256, and that of a small one is its id in Git. An ETag
/// of any other form, as a mirror may give, matches any content.
bool matches_etag(const std::filesystem::path& file, std::string_view etag);

/// The same for a file in the cache. A large one is read only once, until it changes.
bool still_matches_etag(const std::filesystem::path& file, std::string_view etag);

}  // namespace framejet
