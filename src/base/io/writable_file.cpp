#include "base/io/writable_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace framejet {
namespace {

std::string describe_file_error(int code) {
  if (code == EWOULDBLOCK) {
    return "another run is writing to it";
  }
  return code == EPIPE ? "the reader closed the pipe" : std::generic_category().message(code);
}

void take_back(int descriptor, off_t count) {
  struct stat status {};
  if (count > 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
      lseek(descriptor, -count, SEEK_CUR) == status.st_size - count) {
    [[maybe_unused]] const int write_error_is_reported =
        ftruncate(descriptor, status.st_size - count);
  }
}

}  // namespace

FileError::FileError(const std::string& name, int its_code)
    : OutputError("{}: {}", name, describe_file_error(its_code)), code(its_code) {}

bool FileError::is_in_use() const { return code == EWOULDBLOCK; }

bool FileError::is_transient() const {
  constexpr int kCodes[] = {ENOSPC, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, EIO, ESTALE, EPIPE};
  return std::ranges::count(kCodes, code) > 0;
}

WritableFile::WritableFile(const std::string& name, int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) {
    throw FileError(name, errno);
  }
  name_ = name;
}

WritableFile& WritableFile::operator=(WritableFile&& other) noexcept {
  release();
  name_ = std::move(other.name_);
  descriptor_ = std::exchange(other.descriptor_, -1);
  is_locked_ = std::exchange(other.is_locked_, false);
  return *this;
}

void WritableFile::lock() {
  is_locked_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  if (!is_locked_ && errno == EWOULDBLOCK) {
    // Another process holds the lock. Other errors (a file system without locks) are ignored.
    throw FileError(name_, EWOULDBLOCK);
  }
}

void WritableFile::write(std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::write(descriptor_, bytes.data() + done, bytes.size() - done);
    if (count >= 0) {
      done += count;
    } else if (errno == EAGAIN) {  // An inherited pipe may be non-blocking.
      pollfd request{descriptor_, POLLOUT};
      poll(&request, 1, -1);
    } else if (const int code = errno; code != EINTR) {
      take_back(descriptor_, static_cast<off_t>(done));
      throw FileError(name_, code);
    }
  }
}

void WritableFile::close() {
  if (release() != 0) {
    throw FileError(name_, errno);
  }
}

int WritableFile::release() {
  if (std::exchange(is_locked_, false)) {
    // Unlock explicitly, since a forked child may share the descriptor.
    flock(descriptor_, LOCK_UN);
  }
  return *this ? ::close(std::exchange(descriptor_, -1)) : 0;
}

void make_folders_for(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!folder.empty() && !std::filesystem::create_directories(folder, error) && error) {
    throw FileError(path, error.value());
  }
}

WritableFile lock_if_present(const std::string& path) {
  std::error_code is_absent;
  // NFS grants an exclusive lock only on a descriptor that is open for writing.
  const int descriptor = std::filesystem::is_regular_file(path, is_absent)
                             ? open(path.c_str(), O_WRONLY | O_CLOEXEC)
                             : -1;
  if (descriptor < 0) {
    return {};
  }
  WritableFile file(path, descriptor);
  file.lock();
  return file;
}

bool is_pipe_or_device(const std::string& path) {
  std::error_code is_absent;
  return std::filesystem::is_other(path, is_absent);
}

}  // namespace framejet
