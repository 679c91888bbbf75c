#include <fmt/core.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include "server/status_json.hpp"
#include "sinks/csv/cells.hpp"

namespace framejet {
namespace {

using Labels = std::vector<std::pair<std::string, std::string>>;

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

/// Writes Prometheus's text format, for which Ubuntu 22.04 packages no library. Only label values
/// are escaped: names and help texts must be our own literals.
class PrometheusWriter {
 public:
  /// Adds a counter if the name ends in "_total", or else a gauge. Skips an empty value.
  void add(const std::string& name, const char* help, const Labels& labels,
           std::optional<double> value) {
    if (value) {
      family(name, help, name.ends_with("_total") ? "counter" : "gauge") +=
          sample_line(name, labels, *value);
    }
  }

  void add(const std::string& name, const char* help, const Labels& labels,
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

  /// Returns labels that are unique within `kind`. Prometheus drops duplicate series, as from a GPU
  /// that is listed twice, so a repeat gets the extra label `copy`.
  Labels identify(const std::string& kind, Labels labels) {
    for (auto& [label, text] : labels) {
      text = as_valid_utf8(text);
    }
    if (const int copy = ++seen_[{kind, labels}]; copy > 1) {
      labels.emplace_back("copy", std::to_string(copy));
    }
    return labels;
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, lines] : families_) {
      text += lines;
    }
    return text;
  }

 private:
  std::string& family(const std::string& name, const char* help, const char* type) {
    std::string& lines = families_[name];
    if (lines.empty()) {
      lines = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    }
    return lines;
  }

  std::map<std::string, std::string> families_;  ///< By metric name, which groups the lines.
  std::map<std::pair<std::string, Labels>, int> seen_;
};

void expose_source(PrometheusWriter& out, const SourceStatus& source) {
  const SourceSummary& counts = source.summary;
  const Labels labels = out.identify("source", {{"source", counts.name}});
  out.add("framejet_source_up", "1 while the source gives frames.", labels,
          source.state == SourceStatus::State::kUp);
  out.add("framejet_source_frames_per_second", "Records over the last few seconds.", labels,
          source.fps);
  out.add("framejet_source_frames_total", "Frames that have a record.", labels, counts.frames);
  out.add("framejet_source_dropped_frames_total", "Frames for which the stages had no time.",
          labels, counts.dropped_frames);
  out.add("framejet_source_skipped_frames_total", "Frames left out for power or heat.", labels,
          counts.skipped_frames);
  out.add("framejet_source_damaged_frames_total", "Frames whose reference frames were lost.",
          labels, counts.damaged_frames);
  out.add("framejet_source_reconnections_total", "Times that the camera came back.", labels,
          counts.reconnections);
  out.add("framejet_source_events_total", "Events of any type.", labels, source.events);
  for (const RuleSummary& rule : counts.rules) {
    for (const auto& [direction, count] : {std::pair("in", rule.in), std::pair("out", rule.out)}) {
      out.add("framejet_rule_crossings_total", "Of a line, or of a zone's edge.",
              out.identify("rule", {labels[0], {"rule", rule.name}, {"direction", direction}}),
              count);
    }
  }
}

void expose_stage(PrometheusWriter& out, const StageStatus& stage) {
  const Labels labels = out.identify("stage", {{"stage", stage.name}, {"device", stage.device}});
  out.add("framejet_stage_items_total", "Frames, crops or targets.", labels, stage.items);
  out.add("framejet_stage_batches_total", "Runs of the model.", labels, stage.batches);
  out.add("framejet_stage_max_batch_items", "The most items in a batch.", labels, stage.max_batch);
  out.add("framejet_stage_batch_fill_ratio", "The mean batch since the start, over the largest.",
          labels, stage.batches > 0 ? 1.0 * stage.items / stage.batches / stage.max_batch : 0);
  out.add("framejet_stage_device_seconds_total", "Sampling, the network and decoding its outputs.",
          labels, stage.device_seconds);
}

void expose_output(PrometheusWriter& out, const OutputSummary& output) {
  const Labels labels = out.identify("output", {{"output", output.name}});
  out.add("framejet_output_up", "1 while it is connected, or its files take what comes.", labels,
          output.connected);
  out.add("framejet_output_sent_total", "Records, pictures or frames of video.", labels,
          output.sent);
  out.add("framejet_output_lost_total", "Those that were given up.", labels, output.lost);
  out.add("framejet_output_waiting", "Those in the buffer.", labels, output.waiting);
}

void expose_sensor(PrometheusWriter& out, const cuda::Sensor& sensor) {
  using cuda::Quantity;
  const auto add = [&](Quantity quantity, const char* name, const char* help) {
    out.add(name, help, {{"device", sensor.device}}, sensor.read(quantity));
  };
  add(Quantity::kLoad, "framejet_device_load_ratio", "The share of time in which kernels run.");
  add(Quantity::kDecoderLoad, "framejet_device_decoder_load_ratio", "The load of NVDEC.");
  add(Quantity::kUsedBytes, "framejet_device_memory_used_bytes", "By all processes.");
  add(Quantity::kTotalBytes, "framejet_device_memory_bytes", "All that the GPU has.");
  add(Quantity::kWatts, "framejet_device_power_watts", "Of a GPU, or a Jetson's whole module.");
  add(Quantity::kJoules, "framejet_device_energy_joules_total", "Since the driver was loaded.");
  add(Quantity::kCelsius, "framejet_device_temperature_celsius", "Of the chip.");
}

std::optional<double> resident_bytes() {
  double virtual_pages = 0;
  double pages = 0;
  return std::ifstream("/proc/self/statm") >> virtual_pages >> pages
             ? std::optional(pages * sysconf(_SC_PAGESIZE))
             : std::nullopt;
}

}  // namespace

HttpResponse metrics_of(const StatusReport& report) {
  const Status& status = report.status;
  PrometheusWriter out;
  out.add("framejet_uptime_seconds", "Since the run began.", {}, status.seconds);
  out.add("process_resident_memory_bytes", "Host memory in use.", {}, resident_bytes());
  out.add("process_cpu_seconds_total", "Of all threads.", {}, 1.0 * std::clock() / CLOCKS_PER_SEC);
  for (const SourceStatus& source : status.sources) {
    expose_source(out, source);
  }
  for (const StageStatus& stage : status.stages) {
    expose_stage(out, stage);
  }
  for (const StepStatus& step : status.steps) {
    out.add("framejet_step_seconds", "The time that a frame spends in a step.",
            {{"step", step.name}}, step.times);
  }
  for (const OutputSummary& output : status.outputs) {
    expose_output(out, output);
  }
  for (const cuda::Sensor& sensor : report.sensors) {
    expose_sensor(out, sensor);
  }
  out.add("framejet_limit_watts", "The limit on power.", {}, report.limits.watts);
  out.add("framejet_limit_celsius", "The limit on heat.", {}, report.limits.celsius);
  out.add("framejet_governor_level_ratio",
          "Of the frames that could be skipped, those let through.", {}, report.level);
  return {out.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace framejet
