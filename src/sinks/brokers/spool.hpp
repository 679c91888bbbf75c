#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "sinks/brokers/spool_format.hpp"

namespace framejet {

/// Owns a file descriptor, or holds -1.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return number_; }

 private:
  int number_;
};

struct SpoolOptions {
  std::string folder;  ///< Several outputs may share it. If empty, in the user's state folder.
  std::string output;  ///< A later run that gives the same name here takes over what is left.
  std::int64_t max_bytes = std::int64_t{1} << 30;
};

/// A queue on disk of the records that one output has yet to deliver. It knows no protocol. A
/// record survives a kill from the moment that `append` returns. One thread at a time may call it.
///
/// Each process locks a folder of its own, and takes over those of its output that nobody holds.
/// Records lie in numbered segment files, and a segment is removed once all of it is confirmed.
class Spool {
 public:
  /// Positions grow in the order in which records were appended.
  using Position = std::uint64_t;

  struct Entry {
    Position position = 0;
    SpoolRecord record;
  };

  /// Throws an OutputError if it cannot make its folder.
  explicit Spool(const SpoolOptions& options);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  /// Makes room by dropping the oldest segments. Throws an OutputError if it cannot write.
  void append(const SpoolRecord& record);
  /// The oldest record that this object has not yet given. It stays on disk until it is confirmed.
  std::optional<Entry> read_next();
  void confirm(Position position);

  /// Past every record so far, and not past any later one.
  Position end() const { return end_; }
  /// Of the records that `read_next` has yet to give.
  std::int64_t unread() const { return unread_; }
  /// How many records were dropped for room or found damaged since the last call.
  std::int64_t take_losses();
  /// The files and folders that were written since the last call, for `flush_to_disk`.
  std::set<std::string> take_unflushed();
  const std::string& folder() const { return folder_; }

 private:
  struct Segment {
    std::int64_t bytes = 0;
    std::deque<SpoolExtent> unread;
    std::int64_t unconfirmed = 0;  ///< With the unread ones.
  };
  using Segments = std::map<std::uint32_t, Segment>;

  void take_over(const std::string& folder);
  void remove_segment(Segments::iterator segment);
  std::string path_of(std::uint32_t number) const;

  std::int64_t max_bytes_;
  std::string folder_;
  FileDescriptor lock_;
  Segments segments_;
  bool is_last_open_ = false;  ///< Whether the last segment takes further records.
  std::uint32_t last_number_ = 0;
  Position end_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t unread_ = 0;
  std::int64_t losses_ = 0;
  std::set<std::string> unflushed_;
};

/// Makes them survive a power cut. It may take long, so hold no lock over it.
void flush_to_disk(const std::set<std::string>& paths);

}  // namespace framejet
