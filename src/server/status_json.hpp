#pragma once

#include <span>
#include <string>

#include "server/status_report.hpp"

// All of the server's JSON is here, so that nlohmann's heavy header is compiled once.

namespace framejet {

HttpResponse sources_of(const Status& status);
HttpResponse rules_of(std::span<const RuleConfig> rules);
HttpResponse status_of(const StatusReport& report);
/// A camera that is down is not unhealthy, since a restart would not bring it back. The response
/// needs no token, so it holds counts and no names.
HttpResponse health_of(const Status& status);
/// The JSON object {key: text}.
std::string entry_json(const std::string& key, const std::string& text);

/// Rewrites JSON for the YAML parser, which rejects escaped surrogate pairs. Invalid JSON throws a
/// ConfigError that quotes none of the text, since it may hold a password.
std::string json_as_yaml(const std::string& json);

}  // namespace framejet
