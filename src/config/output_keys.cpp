#include "config/output_keys.hpp"

#include <filesystem>

#include "base/text/choices.hpp"
#include "base/text/strings.hpp"
#include "config/setting_keys.hpp"
#include "media/url.hpp"
#include "sinks/sink_table.hpp"

namespace framejet {
namespace {

constexpr SettingKey<OutputConfig> kTlsKeys[] = {
    {"ca", [](auto& in, auto& out) { out.tls.ca = in.text(); }},
    {"certificate", [](auto& in, auto& out) { out.tls.certificate = in.text(); }},
    {"key", [](auto& in, auto& out) { out.tls.key = in.text(); }},
};

constexpr std::string_view kSendWords[] = {"all", "events"};

constexpr SettingKey<OutputConfig> kOutputKeys[] = {
    {"uri", [](auto& in, auto& out) { out.uri = in.text(); }},
    {"send",
     [](auto& in, auto& out) {
       out.send = choose<OutputConfig::Send>("choice", in.text(), kSendWords);
     }},
    {"user", [](auto& in, auto& out) { out.user = in.text(); }},
    {"password", [](auto& in, auto& out) { out.password = in.text(); }},
    {"mechanism", [](auto& in, auto& out) { out.mechanism = in.text(); }},
    {"tls", [](auto& in, auto& out) { read_keys(in, kTlsKeys, out); }},
    {"topic", [](auto& in, auto& out) { out.topic = in.text(); }},
    {"qos", [](auto& in, auto& out) { out.qos = in.whole_number(); }},
    {"buffer", [](auto& in, auto& out) { out.buffer_bytes = parse_byte_size(in.text()); }},
    {"client_id", [](auto& in, auto& out) { out.client_id = in.text(); }},
    {"spool", [](auto& in, auto& out) { out.spool = in.text(); }},
    {"spool_size", [](auto& in, auto& out) { out.spool_bytes = parse_byte_size(in.text()); }},
    {"segment", [](auto& in, auto& out) { out.segment_seconds = in.seconds(); }},
};

/// It would become folders and a file with the password in their names.
void check_is_no_mistyped_url(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  if (path.find(kAfterScheme) != path.npos || redact_location(folder).starts_with("***")) {
    throw ConfigError("{}: a URL has its scheme first, as in mqtt://host/topic",
                      redact_location(path));
  }
}

}  // namespace

void read_output(const YamlNode& mapping, OutputConfig& output) {
  read_keys(mapping, kOutputKeys, output);
}

void check_values(const OutputConfig& output) {
  if (output.uri.empty()) {
    return;
  }
  if (!is_url(output.uri)) {
    check_is_no_mistyped_url(output.uri);
  }
  const std::pair<std::string_view, bool> keys[] = {
      {"send", output.send != OutputConfig::Send::kAll},
      {"user", !output.user.empty()},
      {"password", !output.password.empty()},
      {"mechanism", !output.mechanism.empty()},
      {"tls", output.tls != TlsConfig{}},
      {"topic", !output.topic.empty()},
      {"qos", output.qos.has_value()},
      {"buffer", output.buffer_bytes.has_value()},
      {"client_id", !output.client_id.empty()},
      {"spool", !output.spool.empty()},
      {"spool_size", output.spool_bytes.has_value()},
      {"segment", output.segment_seconds.has_value()}};
  std::vector<std::string_view> given;
  for (const auto& [key, is_given] : keys) {
    if (is_given) {
      given.push_back(key);
    }
  }
  check_output(output, given);
  constexpr std::string_view kMechanisms[] = {"plain", "scram-sha-256", "scram-sha-512"};
  if (!output.mechanism.empty()) {
    choose_word("mechanism", ascii_lower(output.mechanism), kMechanisms);
  }
  if (output.spool_bytes.value_or(1024) < 1024) {
    throw ConfigError("a spool must hold 1KiB or more, not {} bytes", *output.spool_bytes);
  }
  if (output.qos.value_or(0) < 0 || output.qos > 2) {
    throw ConfigError("qos must be 0, 1 or 2, not {}", *output.qos);
  }
  if (output.buffer_bytes.value_or(1024) < 1024) {
    throw ConfigError("a buffer must hold 1KiB or more, not {} bytes", *output.buffer_bytes);
  }
}

}  // namespace framejet
