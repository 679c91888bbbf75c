#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace framejet {

/// Reads a whole file or pipe. Throws an Error of the form "PATH: cause" if it is missing,
/// unreadable, a folder, or longer than `max_bytes`.
std::string read_file(const std::string& path, std::int64_t max_bytes);

/// Creates an output's folder before long work begins. Throws a ConfigError that suggests `example`
/// if `path` cannot be a regular file, and an OutputError if the folder is read-only.
void prepare_plain_output(const std::string& path, std::string_view example);

enum class Durability {
  kCached,  ///< No fsync: a power cut may leave the file empty.
  kOnDisk,
};

/// Replaces `path` by a rename, so readers never see a partial file. Creates missing folders.
/// Throws OutputError.
void write_file_atomically(const std::string& path, std::string_view content,
                           Durability durability = Durability::kCached);

}  // namespace framejet
