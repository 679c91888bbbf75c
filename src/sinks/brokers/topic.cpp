#include <mosquitto.h>

#include <algorithm>
#include <cctype>

#include "base/disk_cache.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "sinks/brokers/endpoint.hpp"

namespace framejet {
namespace {

constexpr std::size_t kMaxKafkaTopicBytes = 249;

bool is_mqtt_text(std::string_view text) {
  return mosquitto_validate_utf8(text.data(), static_cast<int>(text.size())) == MOSQ_ERR_SUCCESS;
}

bool is_one_of(char character, std::string_view set) { return set.find(character) != set.npos; }

bool is_ascii_word(unsigned char character, std::string_view others) {
  return character < 0x80 && (std::isalnum(character) != 0 || is_one_of(character, others));
}

/// "a/b" gives "a%2Fb".
std::string mqtt_level(std::string_view name) {
  const bool keeps_unicode = is_mqtt_text(name);
  std::string level;
  for (const unsigned char byte : name) {
    const bool stays = byte >= 0x80 ? keeps_unicode : byte >= ' ' && !is_one_of(byte, "%/+#$\x7f");
    level += stays ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  return level;
}

/// "a/b" gives "a_x2Fb": Kafka and RTSP servers allow no '%'. Kafka takes '.' and '_' for the same.
std::string plain_level(std::string_view name, bool keeps_dots) {
  std::string level;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const unsigned char byte = name[i];
    const bool stays = is_ascii_word(byte, keeps_dots && i > 0 ? "-_." : "-_") &&
                       !name.substr(i).starts_with("_x");
    level += stays ? std::string(1, byte) : fmt::format("_x{:02X}", byte);
  }
  // Half of Kafka's limit. No escape begins with "_xx".
  constexpr std::size_t kLongest = 124;
  constexpr std::size_t kKept = 80;
  return level.size() <= kLongest ? level : level.substr(0, kKept) + "_xx" + content_hash(name);
}

}  // namespace

std::string topic_for(const Endpoint& endpoint, std::string_view source) {
  const std::string level =
      endpoint.protocol == Endpoint::Protocol::kMqtt
          ? mqtt_level(source)
          : plain_level(source, endpoint.protocol == Endpoint::Protocol::kRtsp);
  return replace_all(endpoint.topic, "{source}", level);
}

void check_topic(const Endpoint& endpoint) {
  const std::string topic = topic_for(endpoint, "a");
  const auto refuse_unless = [&](bool is_met, std::string_view rule) {
    if (!is_met) {
      throw ConfigError("{}: {}", endpoint.name(), rule);
    }
  };
  refuse_unless(topic.find_first_of("{}") == topic.npos, "only {source} can be filled in");
  switch (endpoint.protocol) {
    case Endpoint::Protocol::kMqtt:
      refuse_unless(is_mqtt_text(topic) && topic.find_first_of("+#") == topic.npos,
                    "a topic must be UTF-8 without '+', '#' and control characters");
      refuse_unless(is_mqtt_text(endpoint.client_id),
                    "a client_id must be UTF-8 without control characters, and under 64 KiB");
      break;
    case Endpoint::Protocol::kKafka:
      refuse_unless(topic.size() <= kMaxKafkaTopicBytes &&
                        std::ranges::all_of(topic, [](char c) { return is_ascii_word(c, "-_."); }),
                    "a topic must be at most 249 letters, digits, '.', '_' and '-'");
      break;
    case Endpoint::Protocol::kRtsp:
      refuse_unless(std::ranges::all_of(topic, [](unsigned char c) { return c > ' ' && c < 0x7f; }),
                    "a path must be ASCII without spaces: write one as %20");
      break;
  }
}

}  // namespace framejet
