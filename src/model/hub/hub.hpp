#pragma once

// Downloads files from the Hugging Face Hub into the cache that Python's huggingface_hub uses.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace framejet {

struct HubFile {
  std::string repository;  ///< "owner/name"
  std::string revision;    ///< A branch, a tag or a commit.
  std::string path;        ///< Relative to the repository's root.
};

inline constexpr std::string_view kHubScheme = "hf://";

/// Parses `hf://owner/repo/file` or `hf://owner/repo@revision/file`. Throws a ModelError.
HubFile parse_hub_location(std::string_view location);

struct CachedFile {
  std::string path;  ///< The local path, in the commit's snapshot folder.
  std::string commit;
};

/// Looks only in the local cache. A file with the wrong hash counts as missing.
std::optional<CachedFile> find_in_hub_cache(const HubFile& file);

/// Downloads the file unless the cached copy is current, and falls back on the cached copy if the
/// hub is unreachable. Safe across threads and processes. Throws a ModelError.
CachedFile fetch_from_hub(const HubFile& file);

/// Fetches an optional file. Its absence is cached too, so the hub is asked only once, and never
/// under HF_HUB_OFFLINE. Throws a ModelError if the hub does not answer.
std::optional<CachedFile> fetch_if_on_hub(const HubFile& file_at_commit);

/// If the canonical path `folder` is in a cache snapshot, returns the blob folders that its
/// symlinks may point into: the repository's own, and huggingface_hub's shared one.
std::vector<std::string> hub_blob_folders(const std::string& folder);

}  // namespace framejet
