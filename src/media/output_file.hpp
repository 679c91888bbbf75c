#pragma once

#include <string>

#include "media/ffmpeg.hpp"

namespace framejet {

/// A file for FFmpeg to write. Everything throws an OutputError that names it.
class OutputFile {
 public:
  /// Makes its folder. The path is taken as it is, and a link is followed.
  explicit OutputFile(std::string path);

  AVIOContext* io() const { return io_.get(); }
  /// Throws if `status`, or any buffered write so far, has failed.
  void check(int status) const;
  void close();

 private:
  std::string path_;
  std::unique_ptr<AVIOContext, av::Free<avio_closep>> io_;
};

}  // namespace framejet
