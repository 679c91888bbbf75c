#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "framejet/error.hpp"
#include "sinks/brokers/endpoint.hpp"
#include "sinks/brokers/send_queue.hpp"

namespace framejet {

namespace cuda {
class Gpu;
}

/// A failure that trying again will hardly mend, such as a wrong password.
class PermanentError : public OutputError {
  using OutputError::OutputError;
};

/// The server's answer to one message.
struct Ack {
  std::uint64_t id = 0;
  std::string rejection;  ///< Empty if it took the message.
};

/// One protocol's way to a server. It can be opened again and again. A failure throws an
/// OutputError that gives only the cause, and then the connection must be closed.
class Connection {
 public:
  using Cancelled = std::function<bool()>;
  /// For a server to let us in.
  static constexpr std::chrono::seconds kConnectTimeout{5};

  Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection();

  /// Until it is closed, long waits end early if `is_cancelled`. Those inside the resolver and some
  /// libraries cannot.
  virtual void open(const Cancelled& is_cancelled) = 0;
  /// `message` lasts until its receipt has been taken, or the connection is closed.
  virtual void send(const Message& message) = 0;
  /// Serves the protocol, and waits a moment for receipts or for `wake`.
  virtual void exchange() = 0;
  virtual void close() = 0;

  std::vector<Ack> take_acks() { return std::exchange(acks_, {}); }
  /// The only call that other threads may make.
  void wake() const;

 protected:
  void add_ack(Ack ack) { acks_.push_back(std::move(ack)); }
  /// Waits for `wake` or for poll's `events`, but not if there are receipts.
  void wait(int socket = -1, short events = 0) const;

 private:
  int wake_event_;
  std::vector<Ack> acks_;
};

std::unique_ptr<Connection> make_mqtt_connection(const Endpoint& endpoint);
std::unique_ptr<Connection> make_kafka_connection(const Endpoint& endpoint);
/// To the endpoint's path as it stands, for pictures that are `like` this one and come about once a
/// `period`. NVENC is tried if there is a `gpu`.
std::unique_ptr<Connection> make_rtsp_connection(const Endpoint& endpoint, const AVFrame& like,
                                                 double period_seconds,
                                                 std::shared_ptr<cuda::Gpu> gpu);

}  // namespace framejet
