#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace framejet {

inline std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) {
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return value;
}

inline std::uint64_t little_endian(std::string_view bytes) {
  return big_endian(std::string(bytes.rbegin(), bytes.rend()));
}

/// Like `substr`, but returns an empty view for an offset past the end, as in a damaged file.
inline std::string_view bytes_at(std::string_view bytes, std::uint64_t offset,
                                 std::uint64_t count = std::string_view::npos) {
  return offset < bytes.size() ? bytes.substr(offset, count) : std::string_view();
}

}  // namespace framejet
