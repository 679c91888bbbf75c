#pragma once

#include <exception>
#include <stop_token>
#include <string>

#include "media/encode/atomic_file.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// Muxes one video stream into an AtomicFile. Each flush is one write, which is rolled back if the
/// disk is full. All methods throw an OutputError that names the file.
class Muxer {
 public:
  /// `path` is never interpreted as a URL.
  Muxer(const std::string& path, IfExists if_exists, const char* muxer);

  AtomicFile& output_file() { return output_file_; }
  /// Fill in the stream's parameters before `write_header`.
  AVStream& stream() const { return *output_->streams[0]; }

  void write_header(av::Options options);
  /// The packet's timestamps must be in the stream's time base.
  void write(AVPacket& packet);
  /// Ends the current MP4 fragment or Matroska cluster.
  void flush();
  void finish();
  /// Throws if `status`, or any write so far, has failed.
  void check(int status) const;

 private:
  int write_bytes(const std::uint8_t* bytes, int count) noexcept;
  std::int64_t seek(std::int64_t offset, int whence) noexcept;

  AtomicFile output_file_;
  std::exception_ptr failure_;
  av::IoPtr io_;
  av::OutputPtr output_;
};

/// Remuxes a fragmented MP4 or QuickTime file into one with a full index, so that every player can
/// seek and count frames. If stopped, or if the disk is full, the fragmented file is kept.
void rewrite_with_index(const std::string& path, const char* muxer, double last_frame_seconds,
                        const std::stop_token& stop);

}  // namespace framejet
