#pragma once

#include <span>
#include <string>

#include "server/status_report.hpp"

// All of the server's JSON, so that the library's header is compiled once.

namespace framejet {

std::string sources_json(std::span<const SourceStatus> sources);
std::string status_json(const StatusReport& report);
/// That entry, and the counts of lost results and of sources in trouble, where they are not 0.
std::string health_json(const std::string& key, const std::string& text, const Status& status);
/// An object of one entry.
std::string entry_json(const std::string& key, const std::string& text);

/// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(const std::string& text);

/// YAML takes most JSON as it is, but not a character escaped as two halves. Throws a ConfigError,
/// which quotes nothing, if it is not JSON.
std::string json_as_yaml(const std::string& json);

}  // namespace framejet
