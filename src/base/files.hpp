#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace framejet {

/// The whole of a file or a pipe. Throws an Error of the form "PATH: cause" if it is missing,
/// unreadable, a folder, or longer than `max_bytes`.
std::string read_file(const std::string& path, std::int64_t max_bytes);

/// Makes the folder of a file that is written after long work. Throws a ConfigError, which names
/// `example`, unless `path` can be a plain file, and an OutputError if it cannot be written.
void prepare_plain_output(const std::string& path, std::string_view example);

enum class Durability {
  kCached,  ///< For what can be made again: a power cut may leave the file empty.
  kOnDisk,
};

/// Replaces `path` in one step, so that a reader sees the old or the new content and never a part.
/// Makes its folder. Throws OutputError.
void write_file_atomically(const std::string& path, std::string_view content,
                           Durability durability = Durability::kCached);

}  // namespace framejet
