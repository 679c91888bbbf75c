#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

struct AVFrame;

namespace framejet {

class Spool;

/// A JSON record for a broker, or a video frame for an RTSP server.
struct Message {
  bool is_live = false;  ///< From a live source, so it may be dropped.
  bool is_event = false;
  std::string topic;
  std::string key;
  std::string payload;
  std::shared_ptr<const AVFrame> picture;
  std::int64_t size = 0;  ///< In the unit of the queue's capacity: bytes or frames.
  std::uint64_t id = 0;   ///< Assigned anew each time that the message is sent.
};

/// The messages that a server has not yet acknowledged, in order. They wait in memory or in a spool
/// on disk. Not thread-safe.
class SendQueue {
 public:
  explicit SendQueue(std::int64_t capacity, std::unique_ptr<Spool> spool = nullptr);
  ~SendQueue();

  /// Returns how many live messages were dropped to make room: the oldest frames first, then the
  /// oldest events. Files' messages are never dropped, so callers must watch `size_from_files`.
  int push(Message message);
  /// The queue must have a spool. Throws an OutputError if the write fails.
  void push_to_spool(const Message& message);

  /// Marks the oldest waiting message as in flight, and returns it. It stays valid until
  /// `acknowledge` or `requeue_in_flight`. Returns null if none is waiting or too many are in
  /// flight, since messages in flight cannot be dropped to make room for events.
  const Message* start_sending();
  /// Removes a message that is in flight.
  Message acknowledge(std::uint64_t id);
  /// Puts the messages in flight back in their old places, to be sent again.
  void requeue_in_flight();
  const Message* oldest_in_flight() const {
    return in_flight_.empty() ? nullptr : &in_flight_.begin()->second.message;
  }

  /// At shutdown, copies the events in memory to the spool until a write fails. Messages in flight
  /// stay valid.
  void save_events();
  /// Null without a spool, and after `close_spool`.
  Spool* spool() const { return spool_.get(); }
  /// Leaves the spool to the next run. Nothing may be sent or acknowledged after this.
  void close_spool();

  /// All messages, in memory and in the spool.
  std::int64_t count() const { return count_in_memory_ + count_in_spool(); }
  std::int64_t count_in_spool() const;
  std::int64_t size_from_files() const { return size_from_files_; }

 private:
  /// Orders messages across memory and the spool: a spool position, then a sequence number. A
  /// message in memory sorts just before the next record that was spooled.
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
  Queue frames_;  ///< This and `events_` hold live sources' messages.
  Queue events_;
  Queue from_files_;
  Queue from_spool_;  ///< Read back from the spool, and not yet in flight.
  std::map<std::uint64_t, InFlight> in_flight_;
  std::uint64_t next_number_ = 0;
  std::int64_t count_in_memory_ = 0;
  std::int64_t count_read_from_spool_ = 0;
  std::int64_t size_ = 0;
  std::int64_t size_from_files_ = 0;
  std::int64_t in_flight_size_ = 0;
};

}  // namespace framejet
