#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/io/file_descriptor.hpp"
#include "sinks/resume/fingerprint.hpp"

namespace framejet {

/// Knows a video or an image by its content, whatever its path is.
///
/// An origin is the text "START-LENGTH-END-CONTENT", of the file's length and three hashes. START
/// stays the same as a video grows, so it finds the origins that the video may have had. END rules
/// most of those out with one short read.
class FileOrigin {
 public:
  /// Equal files whose sources were given different names have different origins. Throws an Error
  /// if the file cannot be read, as do the other methods.
  FileOrigin(std::string path, const std::string& given_name, bool is_video);

  const std::string& text() const { return text_; }
  /// Each origin that the file had when it was shorter begins with one of these.
  std::vector<std::string> earlier_prefixes() const;
  bool has_grown_from(const std::string& origin) const;

 private:
  std::string prefix_at(std::int64_t length) const;
  std::string outline_at(std::int64_t length) const;
  std::string text_at(std::int64_t length) const;
  std::string read(std::int64_t offset, std::int64_t bytes) const;

  std::string path_;
  FileDescriptor file_;
  Fingerprint seed_;
  bool is_video_;
  bool rewrites_header_ = false;
  std::int64_t length_ = 0;
  std::string text_;
};

}  // namespace framejet
