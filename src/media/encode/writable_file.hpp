#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "framejet/error.hpp"

namespace framejet {

/// A failed system call on an output's file.
class FileError : public OutputError {
 public:
  FileError(const std::string& name, int its_code);

  /// Whether another run holds the file's lock.
  bool is_in_use() const;
  /// Whether it may go away by itself, as a full disk may and a wrong path does not.
  bool is_transient() const;

  int code;  ///< The errno.
};

/// Owns a descriptor that is open for writing. Everything throws a FileError that names it.
class WritableFile {
 public:
  WritableFile() = default;
  /// Takes the result of a call such as `open`, and throws errno if that has failed.
  WritableFile(const std::string& name, int descriptor);
  WritableFile(WritableFile&& other) noexcept { *this = std::move(other); }
  WritableFile& operator=(WritableFile&& other) noexcept;
  ~WritableFile();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  /// Keeps other runs off the file until it is closed or the process dies.
  void lock();
  /// Writes all of `bytes`. After a failure, the end of a regular file is as it was before.
  void write(std::string_view bytes);
  [[noreturn]] void fail(int code) const { throw FileError(name_, code); }
  /// A network file system may report a full disk only here.
  void close();

 private:
  int release();

  std::string name_;
  int descriptor_ = -1;
  bool is_locked_ = false;
};

/// Makes the folders that lead to `path`. Throws FileError.
void make_folders_for(const std::string& path);

/// Locks the regular file at `path` without changing it. The result is empty if there is none that
/// can be opened. Throws a FileError if another run holds the lock.
WritableFile lock_if_present(const std::string& path);

/// True for a pipe or a device, which is written in place and whose reader may stall.
bool is_pipe_or_device(const std::string& path);

}  // namespace framejet
