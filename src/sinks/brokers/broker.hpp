#pragma once

#include <memory>
#include <string>

#include "sinks/brokers/courier.hpp"

namespace framejet {

/// A courier of records to an MQTT or a Kafka broker. It starts to connect at once.
std::unique_ptr<Courier> open_broker(const Endpoint& endpoint, const DeliveryTerms& terms);

/// Makes the messages of one source.
class Letterhead {
 public:
  Letterhead(const Endpoint& endpoint, const std::string& source, bool is_live);

  Message frame(std::string record) const;
  Message event(std::string record) const;

 private:
  Message blank_;
};

}  // namespace framejet
