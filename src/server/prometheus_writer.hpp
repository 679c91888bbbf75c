#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framejet/status.hpp"

namespace framejet {

using Labels = std::vector<std::pair<std::string, std::string>>;

/// Writes Prometheus's text format, for which Ubuntu 22.04 packages no library. Only label values
/// are escaped: names and help texts must be our own literals.
class PrometheusWriter {
 public:
  /// Adds a counter if the name ends in "_total", or else a gauge. Skips an empty value.
  void add(const std::string& name, const char* help, const Labels& labels,
           std::optional<double> value);
  void add(const std::string& name, const char* help, const Labels& labels, const Histogram& times);

  /// Returns labels that are unique within `kind`. Prometheus drops duplicate series, as from a GPU
  /// that is listed twice, so a repeat gets the extra label `copy`.
  Labels identify(const std::string& kind, Labels labels);

  std::string text() const;

 private:
  std::string& family(const std::string& name, const char* help, const char* type);

  std::map<std::string, std::string> families_;  ///< By metric name, which groups the lines.
  std::map<std::pair<std::string, Labels>, int> seen_;
};

}  // namespace framejet
