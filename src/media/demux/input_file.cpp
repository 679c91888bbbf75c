#include "media/demux/input_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "framejet/error.hpp"
#include "media/file_types.hpp"

namespace framejet {

InputFile::InputFile(const std::string& path, std::stop_token stop)
    : stop_(std::move(stop)), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_.get() < 0) {
    throw SourceError("{}", av::describe(AVERROR(errno)));
  }
  if (struct stat status{}; fstat(descriptor_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    bytes_ = status.st_size;
  }
  io_ = av::make_io(this, 1 << 16, read, nullptr, bytes_ ? seek : nullptr);
}

bool InputFile::is_truncated() const {
  const auto read_at = [&](std::int64_t offset, std::size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(std::max<ssize_t>(pread(descriptor_.get(), bytes.data(), count, offset), 0));
    return bytes;
  };
  return bytes_ && is_truncated_container(read_at, *bytes_);
}

int InputFile::read(void* self, std::uint8_t* buffer, int capacity) noexcept {
  constexpr int kStopCheckMs = 50;
  const InputFile& file = *static_cast<InputFile*>(self);
  while (true) {
    if (pollfd wanted{file.descriptor_.get(), POLLIN};
        file.bytes_ || poll(&wanted, 1, kStopCheckMs) > 0) {
      const ssize_t count = ::read(file.descriptor_.get(), buffer, capacity);
      if (count >= 0) {
        return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
      }
      if (errno != EINTR && errno != EAGAIN) {
        return AVERROR(errno);
      }
    }
    if (file.stop_.stop_requested()) {
      return AVERROR_EXIT;
    }
  }
}

std::int64_t InputFile::seek(void* self, std::int64_t offset, int whence) noexcept {
  const InputFile& file = *static_cast<InputFile*>(self);
  if (whence == AVSEEK_SIZE) {
    return file.bytes_.value_or(AVERROR(ENOSYS));
  }
  const off_t position = lseek(file.descriptor_.get(), offset, whence & ~AVSEEK_FORCE);
  return position < 0 ? AVERROR(errno) : position;
}

}  // namespace framejet
