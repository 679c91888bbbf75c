#include "server/prometheus_writer.hpp"

#include <fmt/core.h>

#include "server/status_json.hpp"

namespace framejet {
namespace {

std::string sample_line(const std::string& name, const Labels& labels, double value) {
  std::string list;
  for (const auto& [label, text] : labels) {
    list += fmt::format("{}{}=\"", list.empty() ? "{" : ",", label);
    for (const char c : text) {
      if (c == '\\' || c == '"' || c == '\n') {
        list += '\\';
      }
      list += c == '\n' ? 'n' : c;
    }
    list += '"';
  }
  return fmt::format("{}{}{} {:.15g}\n", name, list, list.empty() ? "" : "}", value);
}

}  // namespace

void PrometheusWriter::add(const std::string& name, const char* help, const Labels& labels,
                           std::optional<double> value) {
  if (value) {
    family(name, help, name.ends_with("_total") ? "counter" : "gauge") +=
        sample_line(name, labels, *value);
  }
}

void PrometheusWriter::add(const std::string& name, const char* help, const Labels& labels,
                           const Histogram& times) {
  std::string& lines = family(name, help, "histogram");
  const auto& bounds = Histogram::kBoundsSeconds;
  Labels bucket = labels;
  std::string& bound = bucket.emplace_back("le", "").second;
  double count = 0;
  for (std::size_t i = 0; i < times.counts.size(); ++i) {
    count += times.counts[i];
    bound = i < bounds.size() ? fmt::format("{:g}", bounds[i]) : "+Inf";
    lines += sample_line(name + "_bucket", bucket, count);
  }
  lines += sample_line(name + "_sum", labels, times.sum_seconds);
  lines += sample_line(name + "_count", labels, count);
}

Labels PrometheusWriter::identify(const std::string& kind, Labels labels) {
  for (auto& [label, text] : labels) {
    text = valid_utf8(text);
  }
  if (const int copy = ++seen_[{kind, labels}]; copy > 1) {
    labels.emplace_back("copy", std::to_string(copy));
  }
  return labels;
}

std::string PrometheusWriter::text() const {
  std::string text;
  for (const auto& [name, lines] : families_) {
    text += lines;
  }
  return text;
}

std::string& PrometheusWriter::family(const std::string& name, const char* help, const char* type) {
  std::string& lines = families_[name];
  if (lines.empty()) {
    lines = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }
  return lines;
}

}  // namespace framejet
