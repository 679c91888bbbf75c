#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

struct AVFrame;

namespace framejet {

class Spool;

/// A record for a broker, or a picture for an RTSP server.
struct Message {
  bool is_live = false;  ///< A camera's message may be dropped, where a file's waits.
  bool is_event = false;
  std::string topic;
  std::string key;
  std::string payload;
  std::shared_ptr<const AVFrame> picture;
  std::int64_t size = 0;  ///< In the unit of its outbox.
  std::uint64_t id = 0;   ///< The outbox sets it each time that it lends the message.
};

/// The messages that a server has yet to confirm, in the order they came. They wait in memory, or
/// in a spool on disk. One thread at a time.
class SendQueue {
 public:
  explicit SendQueue(std::int64_t capacity, std::unique_ptr<Spool> spool = nullptr);
  ~SendQueue();

  /// Returns how many messages of cameras had to go: the oldest frames first, and then the oldest
  /// events. Those of files always stay, so their callers must look at `size_from_files`.
  int push(Message message);
  /// Needs a spool. Throws an OutputError if that cannot be written.
  void push_to_spool(const Message& message);

  /// The oldest that is not under way, which now is. Null if there is none, or if enough are under
  /// way: those cannot make room for events. It stays valid until `acknowledge` or
  /// `requeue_in_flight`.
  const Message* start_sending();
  /// Removes one that is under way.
  Message acknowledge(std::uint64_t id);
  /// Those under way wait again, in their old places.
  void requeue_in_flight();
  /// Null if there is none.
  const Message* oldest_in_flight() const {
    return in_flight_.empty() ? nullptr : &in_flight_.begin()->second.message;
  }

  /// At the end, copies the events that wait in memory to the spool, as far as it takes them.
  /// Messages that are under way stay valid.
  void save_events();
  /// Null if there is none, or no longer.
  Spool* spool() const { return spool_.get(); }
  /// Leaves the spool to the next run. Nothing may be lent or settled after this.
  void close_spool();

  /// With those in the spool.
  std::int64_t count() const { return count_in_memory_ + count_in_spool(); }
  std::int64_t count_in_spool() const;
  std::int64_t size_from_files() const { return size_from_files_; }

 private:
  /// A message's place in the order: a position in the spool, and then a count of the messages that
  /// were pushed to memory. Such a message lies just before the next record of the spool.
  using Place = std::pair<std::uint64_t, std::uint64_t>;
  static constexpr std::uint64_t kInSpool = UINT64_MAX;
  using Queue = std::map<Place, Message>;

  struct InFlight {
    Place place;
    Message message;
  };

  Queue& queue_of(const Place& place, const Message& message);
  void count_in_memory(const Message& message, int sign);
  void read_from_spool();

  std::int64_t capacity_;
  std::unique_ptr<Spool> spool_;
  Queue frames_;  ///< Of cameras, like the events.
  Queue events_;
  Queue from_files_;
  Queue from_spool_;  ///< Read from it, and not under way.
  std::map<std::uint64_t, InFlight> in_flight_;
  std::uint64_t next_number_ = 0;
  std::int64_t count_in_memory_ = 0;
  std::int64_t count_read_from_spool_ = 0;
  std::int64_t size_ = 0;
  std::int64_t size_from_files_ = 0;
  std::int64_t in_flight_size_ = 0;
};

}  // namespace framejet
