#pragma once

#include <filesystem>
#include <string_view>

namespace framejet {

/// Checks a file against the hub's ETag: the SHA-256 of an LFS file, or else the Git blob id. An
/// ETag of any other form, as a mirror may send, matches any content.
bool matches_etag(const std::filesystem::path& file, std::string_view etag);

/// matches_etag, but a large file's success is cached until the file changes.
bool still_matches_etag(const std::filesystem::path& file, std::string_view etag);

}  // namespace framejet
