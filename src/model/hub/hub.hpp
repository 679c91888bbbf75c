#pragma once

// Files of the Hugging Face Hub, in the cache that its Python library uses too.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
};

/// Asks nothing of the hub. A file that fails its hash is not found.
std::optional<CachedFile> find_in_hub_cache(const HubFile& file);

/// Downloads the file unless the cache has its newest version, and takes what the cache has when
/// the hub cannot be asked. Threads and processes may fetch at once. Throws a ModelError.
CachedFile fetch_from_hub(const HubFile& file);

/// For a file that a commit may lack. The cache remembers that too, so the hub is asked only once,
/// and never under HF_HUB_OFFLINE. Throws a ModelError if it gives no answer.
std::optional<CachedFile> fetch_if_on_hub(const HubFile& file_at_commit);

/// If the canonical `folder` lies in a snapshot of a cache, those that its links lead to: the
/// repository's blobs, and the ones that huggingface_hub shares between repositories.
std::vector<std::string> hub_blob_folders(const std::string& folder);

}  // namespace framejet
