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

/// What a courier must know of its run.
struct DeliveryPolicy {
  using Duration = std::chrono::milliseconds;

  /// Whether the run has cameras, or may get some. Then no server's fault ends it early.
  bool serves_cameras = false;
  std::stop_token stop;

  // How long to wait.
  Duration first_connection{10'000};  ///< Files, for a server that has never let us in.
  Duration outage{30'000};            ///< Files, for one that has stopped taking messages.
  Duration ack_timeout{10'000};       ///< For a receipt, before connecting anew.
  Duration after_cameras{2'000};      ///< For a receipt, once the cameras have ended.
  Duration after_stop{800};           ///< For all that is left.
};

/// Takes messages to a server on a thread of its own, in order and at least once. It connects again
/// whenever it must. Cameras never wait for it, and what they lose is counted; files wait for as
/// long as the server makes progress. Events that no later run could make again pass through a
/// spool.
class Publisher {
 public:
  struct Options {
    std::string name;
    std::string payload_name;   ///< For messages: "records".
    std::int64_t capacity = 0;  ///< Of its outbox.
    DeliveryPolicy policy;
    std::optional<SpoolOptions> spool;  ///< Without one, events wait only in memory.
  };

  Publisher(Options options, std::unique_ptr<Connection> connection);
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  /// Without `finish`, what is left is lost, except for the events in its spool.
  ~Publisher();

  // Any thread may call these.

  /// Throws an OutputError if a run of files can no longer be delivered whole.
  void check() const;
  /// It may throw as `check` does.
  void post(Message message);
  /// After `finish`, `waiting` counts the events that are left in the spool.
  OutputSummary summary() const;

  /// No more will come. It starts the clock of `finish`, so that several couriers can share it.
  void close();
  /// Waits for what is left. Throws an OutputError if a file lost anything, unless the run was
  /// stopped.
  void finish();

 private:
  class State;

  void end_thread();

  /// The thread shares it: one that is stuck in a library is left behind.
  std::shared_ptr<State> state_;
  std::thread thread_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace framejet
