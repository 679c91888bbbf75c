#include "pipeline/line_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr std::size_t kMaxPendingBytes = 1 << 20;
constexpr std::chrono::milliseconds kGatherTime(10);

int open_for_lines(const std::string& path) {
  if (path == kStandardOutput) {
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  }
  make_folders_for(path);
  return open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

/// A closed pipe and a limit on file size then fail the write, and do not end the host program.
void block_write_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

/// Takes back the unfinished line at the end of `written`, where the descriptor allows it.
void drop_partial_line(int descriptor, std::string_view written) {
  const auto partial_bytes = static_cast<off_t>(written.size() - (written.rfind('\n') + 1));
  const off_t end = partial_bytes > 0 ? lseek(descriptor, -partial_bytes, SEEK_CUR) : -1;
  if (end >= 0) {
    [[maybe_unused]] const int write_error_is_reported = ftruncate(descriptor, end);
  }
}

}  // namespace

void make_folders_for(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!folder.empty() && !std::filesystem::create_directories(folder, error) && error) {
    throw OutputError("{}: cannot make its folder: {}", path, error.message());
  }
}

LineFile::LineFile(const std::string& path)
    : name_(path == kStandardOutput ? "standard output" : path), descriptor_(open_for_lines(path)) {
  if (descriptor_ < 0) {
    throw OutputError("{}: {}", name_, std::generic_category().message(errno));
  }
  writer_ = std::jthread([this] { write_until_closed(); });
}

LineFile::~LineFile() { end_writing(); }

void LineFile::append(std::string_view lines) {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return pending_.size() < kMaxPendingBytes || error_ != 0; });
  throw_if_failed();
  const bool was_empty = pending_.empty();
  pending_ += lines;
  if (was_empty || pending_.size() >= kMaxPendingBytes) {
    has_work_.notify_one();
  }
}

void LineFile::close() {
  end_writing();
  throw_if_failed();
}

void LineFile::write_until_closed() {
  block_write_signals();
  std::string lines;
  std::unique_lock lock(mutex_);
  while (error_ == 0) {
    has_work_.wait(lock, [&] { return closing_ || !pending_.empty(); });
    if (pending_.empty()) {
      return;
    }
    lines.clear();
    lines.swap(pending_);
    has_room_.notify_all();
    lock.unlock();
    const int error = write_whole_lines(lines);
    lock.lock();
    error_ = error;
    has_work_.wait_for(lock, kGatherTime,
                       [&] { return closing_ || pending_.size() >= kMaxPendingBytes; });
  }
  has_room_.notify_all();
}

int LineFile::write_whole_lines(std::string_view lines) const {
  for (std::size_t done = 0; done < lines.size();) {
    const ssize_t count = write(descriptor_, lines.data() + done, lines.size() - done);
    if (count >= 0) {
      done += count;
    } else if (errno == EAGAIN) {  // Some parents hand down a pipe that does not block.
      pollfd request{descriptor_, POLLOUT};
      poll(&request, 1, -1);
    } else if (const int error = errno; error != EINTR) {
      drop_partial_line(descriptor_, lines.substr(0, done));
      return error;
    }
  }
  return 0;
}

void LineFile::end_writing() {
  if (!writer_.joinable()) {
    return;
  }
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  writer_.join();
  // A network file system may report a full disk only now.
  if (::close(descriptor_) != 0 && error_ == 0) {
    error_ = errno;
  }
}

void LineFile::throw_if_failed() const {
  if (error_ == EPIPE) {
    throw OutputError("{}: the reader closed the pipe", name_);
  }
  if (error_ != 0) {
    throw OutputError("{}: {}; the results end at the last whole line", name_,
                      std::generic_category().message(error_));
  }
}

}  // namespace framejet
