#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "framejet/error.hpp"

namespace framejet {

class FileError : public OutputError {
 public:
  FileError(const std::string& name, int its_code);

  bool is_in_use() const;
  /// True if the error may clear by itself, like a full disk and unlike a wrong path.
  bool is_transient() const;

  int code;
};

/// Owns a file descriptor that is open for writing. All methods throw FileError.
class WritableFile {
 public:
  WritableFile() = default;
  /// Takes the result of a call such as `open`, and throws with errno if it is negative.
  WritableFile(const std::string& name, int descriptor);
  WritableFile(WritableFile&& other) noexcept { *this = std::move(other); }
  WritableFile& operator=(WritableFile&& other) noexcept;
  ~WritableFile() { release(); }

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  /// Takes an exclusive flock, which keeps other framejet processes from writing to the file.
  void lock();
  /// Writes all of `bytes`. On failure, a partial append to a regular file is rolled back.
  void write(std::string_view bytes);
  [[noreturn]] void fail(int code) const { throw FileError(name_, code); }
  /// A network file system may not report a full disk until the file is closed.
  void close();

 private:
  int release();

  std::string name_;
  int descriptor_ = -1;
  bool is_locked_ = false;
};

void make_folders_for(const std::string& path);

/// Locks the regular file at `path`, if one can be opened, without changing it. Throws a FileError
/// if another process holds the lock.
WritableFile lock_if_present(const std::string& path);

/// Pipes and devices are written in place, and their readers may stall.
bool is_pipe_or_device(const std::string& path);

}  // namespace framejet
