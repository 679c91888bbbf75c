#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/config.hpp"
#include "sinks/brokers/spool.hpp"

namespace framejet {

/// An output's URL and keys, taken apart and with their defaults.
struct Endpoint {
  enum class Protocol { kMqtt, kKafka, kRtsp };
  struct Host {
    std::string name;  ///< An IPv6 address has no brackets.
    int port = 0;

    std::string text() const;
  };

  Protocol protocol = Protocol::kMqtt;
  std::string server;       ///< The scheme and the hosts, as they were written.
  std::vector<Host> hosts;  ///< Only Kafka has several.
  std::string topic;        ///< Or the path of a stream. It may hold `{source}`.
  std::string user;
  std::string password;
  std::string mechanism;
  bool uses_tls = false;
  TlsConfig tls;
  int qos = 1;
  std::int64_t buffer_bytes = 16 << 20;
  std::string client_id;
  SpoolOptions spool;

  /// For messages and summaries: it holds no credentials.
  std::string name() const;
};

/// Throws a ConfigError, which never quotes credentials. What is merely missing passes.
Endpoint parse_endpoint(const OutputConfig& output);
/// Throws a ConfigError for half a login, and for files of TLS that are missing.
void check_complete(const Endpoint& endpoint);
/// Throws a ConfigError if an output to a file has a key that only a URL takes.
void check_no_url_keys(const OutputConfig& output);

/// The topic or path for a source. Its name becomes one level with no special meaning, and
/// different names give different topics.
std::string topic_for(const Endpoint& endpoint, std::string_view source);
/// Throws a ConfigError for a topic or a path that the protocol does not allow.
void check_topic(const Endpoint& endpoint);

}  // namespace framejet
