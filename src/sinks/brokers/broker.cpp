#include "sinks/brokers/broker.hpp"

namespace framejet {

std::unique_ptr<Publisher> open_broker(const Endpoint& endpoint, const DeliveryPolicy& policy) {
  const bool is_mqtt = endpoint.protocol == Endpoint::Protocol::kMqtt;
  return std::make_unique<Publisher>(
      Publisher::Options{endpoint.name(), "records", endpoint.buffer_bytes, policy, endpoint.spool},
      is_mqtt ? make_mqtt_connection(endpoint) : make_kafka_connection(endpoint));
}

// Kafka keeps the order of messages with the same key.
MessageBuilder::MessageBuilder(const Endpoint& endpoint, const std::string& source, bool is_live)
    : blank_{.is_live = is_live, .topic = topic_for(endpoint, source), .key = source} {}

Message MessageBuilder::frame(std::string record) const {
  Message message = blank_;
  message.payload = std::move(record);
  message.payload.shrink_to_fit();  // The buffer's limit is one on memory.
  message.size = static_cast<std::int64_t>(sizeof message + message.topic.size() +
                                           message.key.size() + message.payload.size());
  return message;
}

Message MessageBuilder::event(std::string record) const {
  Message message = frame(std::move(record));
  message.is_event = true;
  return message;
}

}  // namespace framejet
