#pragma once

// An engine file's container format: a sequence of named, checksummed sections.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace framejet {

struct Section {
  std::string_view name;
  std::string_view content;
  std::string_view checksum;

  /// Hashes the whole content on each call.
  bool is_intact() const;
};

/// `name` has at most 255 bytes.
void append_section(std::string& bytes, std::string_view name, std::string_view content);

/// Consumes the first section of `bytes`. If it is truncated, returns nullopt and consumes nothing.
std::optional<Section> take_section(std::string_view& bytes);

}  // namespace framejet
