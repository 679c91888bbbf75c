#include "model/sections.hpp"

#include <cstdint>

#include "base/io/disk_cache.hpp"

namespace framejet {
namespace {

constexpr std::size_t kSizeBytes = 8;
constexpr std::size_t kChecksumBytes = 32;

/// The checksum covers the name too, or a damaged name would look like a later release's section.
std::string checksum_of(std::string_view name, std::string_view content) {
  return content_hash(content_hash(content).append(name));
}

}  // namespace

bool Section::is_intact() const { return checksum == checksum_of(name, content); }

void append_section(std::string& bytes, std::string_view name, std::string_view content) {
  bytes += static_cast<char>(name.size());
  bytes += name;
  for (std::size_t i = 0; i < kSizeBytes; ++i) {
    bytes += static_cast<char>(std::uint64_t{content.size()} >> (8 * i));
  }
  bytes += checksum_of(name, content);
  bytes += content;
}

std::optional<Section> take_section(std::string_view& bytes) {
  const std::size_t name_bytes = bytes.empty() ? 0 : static_cast<unsigned char>(bytes[0]);
  const std::size_t head_bytes = 1 + name_bytes + kSizeBytes + kChecksumBytes;
  if (bytes.size() < head_bytes) {
    return std::nullopt;
  }
  std::uint64_t size = 0;
  for (std::size_t i = 0; i < kSizeBytes; ++i) {
    size |= std::uint64_t{static_cast<unsigned char>(bytes[1 + name_bytes + i])} << (8 * i);
  }
  if (size > bytes.size() - head_bytes) {
    return std::nullopt;
  }
  const Section section{bytes.substr(1, name_bytes), bytes.substr(head_bytes, size),
                        bytes.substr(head_bytes - kChecksumBytes, kChecksumBytes)};
  bytes.remove_prefix(head_bytes + size);
  return section;
}

}  // namespace framejet
