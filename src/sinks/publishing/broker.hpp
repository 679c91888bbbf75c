#pragma once

#include "sinks/publishing/publisher.hpp"

namespace framejet {

/// Opens an output that publishes each record as JSON, by its SinkType's protocol.
std::unique_ptr<Output> open_broker(OutputContext context);

/// Starts a publisher of records with the endpoint's buffer and spool. It connects at once.
std::unique_ptr<Publisher> open_publisher(const Endpoint& endpoint, const DeliveryPolicy& policy);

/// Wraps one source's records in messages with its topic and key.
class MessageBuilder {
 public:
  MessageBuilder(const Endpoint& endpoint, const std::string& source, bool is_live);

  Message frame(std::string record) const;
  Message event(std::string record) const;

 private:
  Message blank_;
};

}  // namespace framejet
