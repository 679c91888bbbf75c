#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace framejet {

/// Converts a text file's bytes to UTF-8 with "\n" line ends and no byte-order mark. Accepts UTF-8,
/// and UTF-16 or UTF-32 with a mark. Encodings are never guessed: anything else throws an Error.
std::string decode_text(std::string_view bytes);

std::string read_text_file(const std::string& path, std::int64_t max_bytes);
/// Like read_text_file, but throws ConfigError.
std::string read_config_text(const std::string& path, std::int64_t max_bytes);

}  // namespace framejet
