#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace framejet {

inline constexpr std::string_view kStandardOutput = "-";

/// Makes the folders that lead to `path`. Throws OutputError.
void make_folders_for(const std::string& path);

/// A file or a pipe that any number of threads append whole lines to. Its own thread writes them:
/// at once after a pause, and gathered over a few milliseconds when they come fast. If a write
/// fails, a file is cut back to its last whole line. Everything throws OutputError.
class LineFile {
 public:
  /// Replaces what `path` holds. It may be kStandardOutput.
  explicit LineFile(const std::string& path);
  LineFile(const LineFile&) = delete;
  LineFile& operator=(const LineFile&) = delete;
  ~LineFile();

  /// Waits if the reader is far behind. A failure shows in a later call.
  void append(std::string_view lines);
  void close();

 private:
  void write_until_closed();
  /// Returns errno, or 0.
  int write_whole_lines(std::string_view lines) const;
  void end_writing();
  void throw_if_failed() const;

  std::string name_;
  int descriptor_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::string pending_;
  bool closing_ = false;
  int error_ = 0;
  std::jthread writer_;
};

}  // namespace framejet
