#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sinks/output_thread.hpp"
#include "sinks/publishing/connection.hpp"
#include "sinks/publishing/spool.hpp"
#include "sinks/sink.hpp"

namespace framejet {

/// Sends messages to a server from its own thread, in order and at least once, and reconnects with
/// backoff. Live sources never block, and their losses are counted. File sources block while the
/// server makes progress. In a run with live sources, events go through a disk spool.
class Publisher {
 public:
  struct Options {
    std::string name;
    std::string payload_name;   ///< What log lines call the payloads: "records".
    std::int64_t capacity = 0;  ///< The send queue's limit, in the unit of Message::size.
    DeliveryPolicy policy;
    std::optional<SpoolOptions> spool;  ///< Without one, events wait only in memory.
  };

  Publisher(const Options& options, std::unique_ptr<Connection> connection);
  /// Without `finish`, unsent messages are lost, except for spooled events.
  ~Publisher();

  // `check`, `post` and `summary` are thread-safe.

  /// Throws an OutputError if a run without live sources can no longer deliver every record.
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

  OutputThread<State> state_;
};

}  // namespace framejet
