#pragma once

// Files of the Hugging Face Hub, in the cache that its Python library uses too.

#include <optional>
#include <string>
#include <string_view>

namespace framejet {

struct HubFile {
  std::string repository;  ///< "owner/name"
  std::string revision;    ///< A branch, a tag or a commit.
  std::string path;        ///< Within the repository.
};

inline constexpr std::string_view kHubScheme = "hf://";

/// `hf://owner/repo/file` or `hf://owner/repo@revision/file`. Throws a ModelError.
HubFile parse_hub_location(std::string_view location);

struct CachedFile {
  std::string path;  ///< On this machine, among the other files of its commit.
  std::string commit;
  bool is_unchecked = false;  ///< The hub could not be asked for a newer one.
};

/// Asks nothing of the hub.
std::optional<CachedFile> find_in_hub_cache(const HubFile& file);

/// Downloads the file unless the cache has its newest version, and takes what the cache has when
/// the hub cannot be asked. Threads and processes may fetch at once. Throws a ModelError.
CachedFile fetch_from_hub(const HubFile& file);

/// For a file that a commit may lack. The cache remembers that too, so the hub is asked only once,
/// and never under HF_HUB_OFFLINE. Throws an http::NetworkError if it gives no answer.
std::optional<CachedFile> fetch_if_on_hub(const HubFile& file_at_commit);

}  // namespace framejet
