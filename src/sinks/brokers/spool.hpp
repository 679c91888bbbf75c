#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/file_descriptor.hpp"
#include "sinks/brokers/spool_format.hpp"

namespace framejet {

struct SpoolOptions {
  std::string folder;  ///< Several outputs may share it. Empty means the user's state folder.
  /// The output's name. A later run with the same name takes over its records.
  std::string output;
  std::int64_t max_bytes = std::int64_t{1} << 30;
};

/// A disk queue of the records that one output has yet to deliver, for any protocol. A record
/// survives a kill once `append` has returned. Not thread-safe.
///
/// Each process locks its own subfolder, and takes over any unlocked subfolder of the same output.
/// Records are stored in numbered segment files. A segment is removed once all its records are
/// confirmed.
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
  /// The oldest record not yet read. It stays on disk until `confirm`.
  std::optional<Entry> read_next();
  void confirm(Position position);

  /// Greater than the position of every record so far, and at most that of any later one.
  Position end() const { return end_; }
  /// How many records `read_next` has yet to return.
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
    std::int64_t unconfirmed = 0;  ///< Includes the unread records.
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

/// Calls fsync on each path. That may take long, so hold no mutex across it.
void flush_to_disk(const std::set<std::string>& paths);

}  // namespace framejet
