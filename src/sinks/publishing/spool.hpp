#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/io/file_descriptor.hpp"

namespace framejet {

// A spool's segment file, version 1. After its first line, each record is
//
//     \n+ CHECKSUM TOPIC_BYTES KEY_BYTES PAYLOAD_BYTES TopicKeyPayload
//
// The checksum is of all that follows its space. The '+' is overwritten with '-' on delivery.
inline constexpr std::string_view kSpoolMagic = "framejet spool ";
inline constexpr std::string_view kSpoolHeader = "framejet spool 1";
/// The offset of a record's state byte, and that byte's value after delivery.
inline constexpr int kSpoolStateOffset = 1;
inline constexpr char kSpoolDelivered = '-';

struct SpoolRecord {
  std::string topic;  ///< The destination, in the protocol's own terms.
  std::string key;
  std::string payload;
};

struct SpoolExtent {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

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
  ~Spool();

  /// Makes room by dropping the oldest segments. Throws an OutputError if it cannot write.
  void append(const SpoolRecord& record);
  /// The oldest record not yet read. It stays on disk until `confirm`.
  std::optional<Entry> read_next();
  void confirm(Position position);

  /// Greater than the position of every record so far, and at most that of any later one.
  Position end() const { return end_; }
  std::int64_t unread() const { return unread_; }
  /// How many records were dropped for room or found damaged since the last call.
  std::int64_t take_losses() { return std::exchange(losses_, 0); }
  /// The files and folders that were written since the last call, for `flush_to_disk`.
  std::set<std::string> take_unflushed() { return std::exchange(unflushed_, {}); }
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
