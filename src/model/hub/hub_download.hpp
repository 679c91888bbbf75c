#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "model/hub/http.hpp"

namespace framejet {

/// A file's version, from the hub's response headers.
struct HubVersion {
  std::string commit;
  std::string etag;
  std::int64_t size = 0;  ///< 0 if unknown.
};

/// Throws an http::NetworkError for a status of 400 or more; a TransientError if the hub is busy.
void check_hub_status(const http::Response& response);

/// Downloads a file, checks its hash, and renames it to `target`. It resumes a partial download,
/// even one from another run. The caller must hold the file's lock.
void download_from_hub(const http::Request& request, const HubVersion& version,
                       const std::filesystem::path& target, bool shows_progress);

/// Checks a file's hash against the ETag. From 1 MiB, a match is cached until the file changes.
bool still_matches_etag(const std::filesystem::path& file, std::string_view etag);

}  // namespace framejet
