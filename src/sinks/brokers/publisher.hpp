#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "framejet/summary.hpp"
#include "sinks/brokers/connection.hpp"
#include "sinks/brokers/spool.hpp"

namespace framejet {

/// How long a run waits for its brokers and RTSP servers.
struct DeliveryPolicy {
  using Duration = std::chrono::milliseconds;

  /// Whether the run has or may get live sources. If so, a failing server never ends the run early.
  bool serves_cameras = false;
  std::stop_token stop;

  Duration first_connection{10'000};  ///< How long files wait for the first connection.
  Duration outage{30'000};            ///< How long files wait for a stalled server.
  Duration ack_timeout{10'000};       ///< Without an ack for this long, it reconnects.
  Duration after_cameras{2'000};      ///< For acks, after the live sources have ended.
  Duration after_stop{800};           ///< For the whole backlog, after a stop.
};

/// Sends messages to a server from its own thread, in order and at least once, and reconnects with
/// backoff. Live sources never block on it, and their losses are counted. File sources block as
/// long as the server makes progress. Events that a rerun could not reproduce go through a disk
/// spool.
class Publisher {
 public:
  struct Options {
    std::string name;
    std::string payload_name;   ///< What log lines call the payloads: "records".
    std::int64_t capacity = 0;  ///< Of the send queue, in the unit of Message::size.
    DeliveryPolicy policy;
    std::optional<SpoolOptions> spool;  ///< Without one, events wait only in memory.
  };

  Publisher(Options options, std::unique_ptr<Connection> connection);
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  /// Without `finish`, unsent messages are lost, except for spooled events.
  ~Publisher();

  // The next three are thread-safe.

  /// Throws an OutputError if the records of a run of files can no longer all be delivered.
  void check() const;
  /// Queues a message, or throws as `check` does.
  void post(Message message);
  /// After `finish`, `waiting` counts the events that are left in the spool.
  OutputSummary summary() const;

  /// Ends the input and starts the timeout of `finish`, so that several outputs drain in parallel.
  void close();
  /// Waits for the backlog. Throws an OutputError if a file source lost a message, unless the run
  /// was stopped.
  void finish();

 private:
  class State;

  void end_thread();

  /// Shared with the thread, which is detached if it hangs in a library.
  std::shared_ptr<State> state_;
  std::thread thread_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace framejet
