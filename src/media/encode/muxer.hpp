#pragma once

#include <exception>
#include <stop_token>
#include <string>

#include "base/io/atomic_file.hpp"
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

  void write_header(av::Options options) {
    check(avformat_write_header(output_.get(), options.address()));
  }

  /// The packet's timestamps must be in the stream's time base.
  void write(AVPacket& packet) { check(av_write_frame(output_.get(), &packet)); }
  /// Ends the current MP4 fragment or Matroska cluster.
  void flush();
  void finish();
  /// Throws if `status`, or any write so far, has failed.
  void check(int status) const;

 private:
  AtomicFile output_file_;
  std::exception_ptr failure_;
  av::IoPtr io_;
  av::OutputPtr output_;
};

}  // namespace framejet
