#pragma once

#include <exception>
#include <memory>
#include <string>

#include "media/encode/atomic_file.hpp"
#include "media/ffmpeg.hpp"

namespace framejet {

/// A muxer of one video stream, and the draft that it writes. What the muxer flushes reaches the
/// file in one call, and is taken back if it does not fit. Everything throws an OutputError that
/// names the file.
class Muxer {
 public:
  /// The path is taken as it is, and not as a URL.
  Muxer(const std::string& path, IfExists if_exists, const char* muxer);

  AtomicFile& output_file() { return output_file_; }
  /// To be described before `write_header`.
  AVStream& stream() const { return *output_->streams[0]; }

  void write_header(av::Options&& options);
  /// Its times are in the stream's own ticks.
  void write(AVPacket& packet);
  /// Ends the muxer's present fragment or cluster.
  void flush();
  /// Writes the trailer, and closes the file.
  void finish();
  /// Throws if `status`, or any write so far, has failed.
  void check(int status) const;

 private:
  static void free_io(AVIOContext* io);
  int write_bytes(const std::uint8_t* bytes, int count) noexcept;
  std::int64_t seek(std::int64_t offset, int whence) noexcept;

  AtomicFile output_file_;
  std::exception_ptr failure_;
  std::unique_ptr<AVIOContext, av::Free<free_io>> io_;
  av::OutputPtr output_;
};

}  // namespace framejet
