#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "model/hub/http.hpp"

namespace framejet {

/// What the hub says of a file.
struct HubVersion {
  std::string commit;
  std::string etag;
  std::int64_t size = 0;  ///< 0 if it does not say.
};

/// Throws an http::NetworkError for a status of 400 or more, which is transient for a busy hub.
void check_hub_status(const http::Response& response);

/// Writes the file to `target` once it is whole and has the right hash. It goes on from where an
/// earlier attempt broke off, also one of another run. The caller must hold the file's lock.
void download_from_hub(const http::Request& request, const HubVersion& version,
                       const std::filesystem::path& target, bool shows_progress);

}  // namespace framejet
