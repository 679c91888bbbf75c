#include "sinks/brokers/endpoint.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <system_error>

#include "base/text/choices.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"
#include "media/url.hpp"

namespace framejet {
namespace {

using Protocol = Endpoint::Protocol;

struct Scheme {
  std::string_view name;
  Protocol protocol;
  bool uses_tls;
  int port;
  std::string_view topic;
};

constexpr Scheme kSchemes[] = {
    {"mqtt", Protocol::kMqtt, false, 1883, "framejet/{source}"},
    {"mqtts", Protocol::kMqtt, true, 8883, "framejet/{source}"},
    {"kafka", Protocol::kKafka, false, 9092, "framejet"},
    {"kafkas", Protocol::kKafka, true, 9093, "framejet"},
    {"rtsp", Protocol::kRtsp, false, 554, "{source}"},
};

const Scheme& scheme_of(std::string_view url) {
  const std::string name = ascii_lower(url.substr(0, url.find(':')));
  const auto* scheme = std::ranges::find(kSchemes, name, &Scheme::name);
  if (scheme == std::end(kSchemes)) {
    throw ConfigError("an output's URL begins with mqtt, mqtts, kafka, kafkas or rtsp, not {}",
                      name);
  }
  return *scheme;
}

/// A '%' that begins no escape stands for itself.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool may_escape = text[i] == '%' && i + 2 < text.size();
    const auto code =
        may_escape ? parse_integer<unsigned>(text.substr(i + 1, 2), 16) : std::nullopt;
    decoded += code ? static_cast<char>(*code) : text[i];
    i += code ? 2 : 0;
  }
  return decoded;
}

std::optional<Endpoint::Host> parse_host(std::string_view text, int default_port) {
  const bool is_ipv6 = text.starts_with('[');
  const std::size_t end = text.find(is_ipv6 ? ']' : ':');
  if (is_ipv6 && end == text.npos) {
    return std::nullopt;
  }
  const std::string_view name = is_ipv6 ? text.substr(1, end - 1) : text.substr(0, end);
  const std::string_view rest = text.substr(name.size() + (is_ipv6 ? 2 : 0));
  unsigned port = default_port;
  if (!rest.empty()) {
    port = rest[0] == ':' ? parse_integer<unsigned>(rest.substr(1)).value_or(0) : 0;
  }
  const auto belongs = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == ':';
  };
  if (name.empty() || !std::ranges::all_of(name, belongs) || port < 1 || port > 65535) {
    return std::nullopt;
  }
  return Endpoint::Host{std::string(name), static_cast<int>(port)};
}

/// Empty if any is malformed.
std::vector<Endpoint::Host> parse_hosts(std::string_view text, int default_port) {
  std::vector<Endpoint::Host> hosts;
  for (const std::string_view part : split(text, ',')) {
    const auto host = parse_host(part, default_port);
    if (!host) {
      return {};
    }
    hosts.push_back(*host);
  }
  return hosts;
}

/// Returns what follows the login. People paste passwords with a bare '/' or '@'.
std::string_view take_login(std::string_view rest, Endpoint& endpoint) {
  const std::size_t at = rest.rfind('@');
  if (at == rest.npos) {
    return rest;
  }
  if (const std::size_t slash = rest.find('/'); slash < at) {
    const std::string_view before = rest.substr(0, slash);
    if (!parse_hosts(before.substr(before.rfind('@') + 1), 1).empty()) {
      throw ConfigError(
          "cannot tell where the host of an output's URL is: write a '/' in a "
          "password as %2F, and an '@' after the host as %40");
    }
  }
  const std::string_view login = rest.substr(0, at);
  const std::size_t colon = login.find(':');
  endpoint.user = percent_decoded(login.substr(0, colon));
  endpoint.password = colon == login.npos ? "" : percent_decoded(login.substr(colon + 1));
  return rest.substr(at + 1);
}

Endpoint parse_output_url(std::string_view url) {
  const Scheme& scheme = scheme_of(url);
  Endpoint endpoint{.protocol = scheme.protocol, .uses_tls = scheme.uses_tls};
  const std::string_view rest = take_login(url.substr(scheme.name.size() + 3), endpoint);
  const std::string_view hosts = rest.substr(0, rest.find('/'));
  endpoint.hosts = parse_hosts(hosts, scheme.port);
  if (endpoint.hosts.empty() ||
      (endpoint.hosts.size() > 1 && scheme.protocol != Protocol::kKafka)) {
    // What stands there may be a password whose host was forgotten.
    throw ConfigError("an output's URL needs a host and perhaps a port, as in {}://example.com:{}",
                      scheme.name, scheme.port);
  }
  endpoint.server = fmt::format("{}://{}", scheme.name, hosts);
  const std::string_view path = rest.substr(std::min(hosts.size() + 1, rest.size()));
  if (path.empty()) {
    endpoint.topic = scheme.topic;
  } else if (scheme.protocol == Protocol::kRtsp) {
    endpoint.topic = path;
  } else if (path.find('?') == path.npos) {
    endpoint.topic = percent_decoded(path);
  } else {
    throw ConfigError("{}: its URL takes no parameters: use the output's keys", endpoint.server);
  }
  return endpoint;
}

/// `endpoint` is null for a file.
void check_keys_apply(const OutputConfig& output, const Endpoint* endpoint) {
  const auto is = [&](Protocol protocol) { return endpoint && endpoint->protocol == protocol; };
  const bool is_broker = is(Protocol::kMqtt) || is(Protocol::kKafka);
  const struct {
    std::string_view key;
    bool is_given;
    bool applies;
    std::string_view users;
  } keys[] = {
      {"user", !output.user.empty(), endpoint != nullptr, "a URL"},
      {"password", !output.password.empty(), endpoint != nullptr, "a URL"},
      {"mechanism", !output.mechanism.empty(), is(Protocol::kKafka), "Kafka"},
      {"tls", output.tls != TlsConfig{}, endpoint && endpoint->uses_tls, "mqtts:// and kafkas://"},
      {"topic", !output.topic.empty(), is_broker, "MQTT and Kafka"},
      {"qos", output.qos.has_value(), is(Protocol::kMqtt), "MQTT"},
      {"buffer", output.buffer_bytes.has_value(), is_broker, "MQTT and Kafka"},
      {"client_id", !output.client_id.empty(), is_broker, "MQTT and Kafka"},
      {"spool", !output.spool.empty(), is_broker, "MQTT and Kafka"},
      {"spool_size", output.spool_bytes.has_value(), is_broker, "MQTT and Kafka"},
  };
  for (const auto& [key, is_given, applies, users] : keys) {
    if (is_given && !applies) {
      throw ConfigError("{} takes no '{}': that is for {}",
                        endpoint ? endpoint->server : redact_location(output.uri), key, users);
    }
  }
}

std::string sasl_mechanism(std::string_view given) {
  constexpr std::string_view kWords[] = {"plain", "scram-sha-256", "scram-sha-512"};
  constexpr const char* kNames[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};
  return kNames[given.empty() ? 0 : choose_word("mechanism", ascii_lower(given), kWords)];
}

}  // namespace

std::string Endpoint::Host::text() const {
  return name.find(':') == name.npos ? fmt::format("{}:{}", name, port)
                                     : fmt::format("[{}]:{}", name, port);
}

std::string Endpoint::name() const {
  // An RTSP server may take a token as a parameter.
  return protocol == Protocol::kRtsp ? redact_location(server + '/' + topic) : server + '/' + topic;
}

Endpoint parse_endpoint(const OutputConfig& output) {
  Endpoint endpoint = parse_output_url(output.uri);
  check_keys_apply(output, &endpoint);
  endpoint.user = output.user.empty() ? endpoint.user : output.user;
  endpoint.password = output.password.empty() ? endpoint.password : output.password;
  endpoint.topic = output.topic.empty() ? endpoint.topic : output.topic;
  endpoint.mechanism = sasl_mechanism(output.mechanism);
  endpoint.tls = output.tls;
  endpoint.qos = output.qos.value_or(endpoint.qos);
  endpoint.buffer_bytes = output.buffer_bytes.value_or(endpoint.buffer_bytes);
  endpoint.client_id = output.client_id;
  endpoint.spool = {output.spool, endpoint.name(),
                    output.spool_bytes.value_or(endpoint.spool.max_bytes)};
  if (endpoint.spool.max_bytes < 1024) {
    throw ConfigError("a spool must hold 1KiB or more, not {} bytes", endpoint.spool.max_bytes);
  }
  if (endpoint.qos < 0 || endpoint.qos > 2) {
    throw ConfigError("qos must be 0, 1 or 2, not {}", endpoint.qos);
  }
  if (endpoint.buffer_bytes < 1024) {
    throw ConfigError("a buffer must hold 1KiB or more, not {} bytes", endpoint.buffer_bytes);
  }
  check_topic(endpoint);
  return endpoint;
}

void check_complete(const Endpoint& endpoint) {
  if (endpoint.user.empty() && !endpoint.password.empty()) {
    throw ConfigError("{}: a password needs a user", endpoint.name());
  }
  if (endpoint.protocol == Protocol::kKafka && !endpoint.user.empty() &&
      endpoint.password.empty()) {
    throw ConfigError("{}: a user needs a password", endpoint.name());
  }
  const TlsConfig& tls = endpoint.tls;
  if (tls.certificate.empty() != tls.key.empty()) {
    throw ConfigError("{}: 'tls' needs both a 'certificate' and its 'key'", endpoint.name());
  }
  for (const std::string& path : {tls.ca, tls.certificate, tls.key}) {
    if (path.find("-----BEGIN") != path.npos) {  // Quoting it would show a private key.
      throw ConfigError("{}: 'tls' takes the paths of files, not their text", endpoint.name());
    }
    if (!path.empty() && access(path.c_str(), R_OK) != 0) {
      const std::string cause = std::generic_category().message(errno);
      throw ConfigError("{}: cannot read {}: {}", endpoint.name(), path, cause);
    }
  }
}

void check_no_url_keys(const OutputConfig& output) { check_keys_apply(output, nullptr); }

}  // namespace framejet
