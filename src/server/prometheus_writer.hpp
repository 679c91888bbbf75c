#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framejet/status.hpp"

namespace framejet {

using Labels = std::vector<std::pair<std::string, std::string>>;

/// Writes Prometheus's text format. Ubuntu 22.04, and so a Jetson, has no package of a library for
/// it. Names and help are our own words; the values of labels may be any bytes.
class PrometheusWriter {
 public:
  /// A counter if its name ends in "_total", as the convention is. Nothing without a value.
  void add(const std::string& name, const char* help, const Labels& labels,
           std::optional<double> value);
  void add(const std::string& name, const char* help, const Labels& labels, const Histogram& times);

  /// The labels of one more thing of its `kind`. Two may look alike, as with one GPU named twice or
  /// two topics at one broker, and Prometheus would drop the second: it gets the label `copy`.
  Labels identify(const std::string& kind, Labels labels);

  std::string text() const;

 private:
  std::string& family(const std::string& name, const char* help, const char* type);

  std::map<std::string, std::string> families_;  ///< The lines of each must stand together.
  std::map<std::pair<std::string, Labels>, int> seen_;
};

}  // namespace framejet
