#include "media/output_file.hpp"

#include <filesystem>

#include "framejet/error.hpp"

namespace framejet {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  std::error_code reported_below;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), reported_below);
  AVIOContext* io = nullptr;
  check(avio_open(&io, ("file:" + path_).c_str(), AVIO_FLAG_WRITE));
  io_.reset(io);
}

void OutputFile::check(int status) const {
  if (io_ && io_->error < 0) {
    status = io_->error;
  }
  if (status < 0) {
    throw OutputError("{}: {}", path_, av::describe(status));
  }
}

void OutputFile::close() {
  avio_flush(io_.get());
  check(0);
  check(avio_close(io_.release()));
}

}  // namespace framejet
