#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "base/io/file_descriptor.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// An AVIOContext on a file or pipe. FFmpeg's own would interpret protocols and patterns in the
/// path, and cannot be stopped while it waits on a pipe.
class InputFile {
 public:
  InputFile(const std::string& path, std::stop_token stop);
  InputFile(InputFile&&) = delete;  ///< `io` points back to this object.

  AVIOContext* io() const { return io_.get(); }
  bool is_empty() const { return bytes_ == 0; }
  bool is_truncated() const;

 private:
  static int read(void* self, std::uint8_t* buffer, int capacity) noexcept;
  static std::int64_t seek(void* self, std::int64_t offset, int whence) noexcept;

  std::stop_token stop_;
  FileDescriptor descriptor_;
  std::optional<std::int64_t> bytes_;  ///< Empty for a pipe.
  av::IoPtr io_;
};

}  // namespace framejet
