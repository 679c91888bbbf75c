#pragma once

// The container of an engine file: a list of named and checksummed runs of bytes.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace framejet {

struct Section {
  std::string_view name;
  std::string_view content;
  std::string_view checksum;

  /// Reads all of it.
  bool is_intact() const;
};

/// `name` has at most 255 bytes.
void append_section(std::string& bytes, std::string_view name, std::string_view content);

/// Removes the first section from `bytes`. Empty, and `bytes` stay, if they end before it does.
std::optional<Section> take_section(std::string_view& bytes);

}  // namespace framejet
