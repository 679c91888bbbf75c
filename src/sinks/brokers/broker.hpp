#pragma once

#include <memory>
#include <string>

#include "sinks/brokers/publisher.hpp"

namespace framejet {

/// A courier of records to an MQTT or a Kafka broker. It starts to connect at once.
std::unique_ptr<Publisher> open_broker(const Endpoint& endpoint, const DeliveryPolicy& policy);

/// Makes the messages of one source.
class MessageBuilder {
 public:
  MessageBuilder(const Endpoint& endpoint, const std::string& source, bool is_live);

  Message frame(std::string record) const;
  Message event(std::string record) const;

 private:
  Message blank_;
};

}  // namespace framejet
