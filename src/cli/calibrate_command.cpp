#include <algorithm>

#include "commands.hpp"
#include "framejet/calibrate.hpp"
#include "framejet/error.hpp"
#include "framejet/message.hpp"
#include "tables.hpp"

namespace framejet::cli {
namespace {

PipelineConfig config_to_calibrate(const CalibrateArguments& arguments) {
  const bool is_pipeline = is_pipeline_file(arguments.model);
  PipelineConfig config = is_pipeline ? load_pipeline(arguments.model)
                                      : PipelineConfig{.stages = {{.model = arguments.model}}};
  if (!arguments.sources.empty()) {
    config.sources.clear();
  }
  for (const std::string& uri : arguments.sources) {
    config.sources.push_back({uri});
  }
  if (config.sources.empty()) {
    throw ConfigError("the calibration set is empty: name images, a folder or a video");
  }
  OptionValues options = arguments.options;
  for (std::string& setting : options["--set"]) {
    if (!is_pipeline && setting.starts_with("preprocess.")) {
      setting.insert(0, "stages." + config.stages[0].name + '.');
    }
  }
  apply_options(config, options);
  config.progress = true;
  return config;
}

std::string as_percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

void print_calibrated_layers(const CalibrationReport& report) {
  std::vector<TableRow> rows = {{"runs in", "error", "range", "mul-adds", "layers"}};
  for (const CalibrationReport::Layers& layers : report.layers) {
    for (const std::string& name : layers.names) {
      rows.push_back(&name != layers.names.data()
                         ? TableRow{"", "", "", "", name}
                         : TableRow{layers.is_int8 ? "int8" : "fp16",
                                    layers.error ? fmt::format("{:.4f}", *layers.error) : "",
                                    fmt::format("{:.3g}", layers.range), as_percent(layers.share),
                                    name});
    }
  }
  print_table("<>>><", rows);
  print_text("\n");
}

}  // namespace

int execute(const CalibrateArguments& arguments) {
  const auto precision = arguments.options.find("--precision");
  if (arguments.options.contains("--calibration") ||
      (precision != arguments.options.end() && precision->second.back() != "int8")) {
    throw ConfigError(
        "calibrate makes scales for int8: --calibration and --precision are for the "
        "commands that use them");
  }
  CalibrateOptions options{.stage = arguments.stage_name, .search_items = arguments.search_items};
  options.method = arguments.method ? parse_calibration_method(*arguments.method) : options.method;
  options.percentile = arguments.percentile.value_or(options.percentile);
  options.tolerance = arguments.tolerance.value_or(options.tolerance);
  if (arguments.percentile && options.method != CalibrationMethod::kPercentile) {
    throw ConfigError("--percentile needs --method percentile");
  }
  const CalibrationReport report =
      calibrate(config_to_calibrate(arguments), arguments.path, options);

  print_calibrated_layers(report);
  std::size_t kept = 0;
  for (const CalibrationReport::Layers& layers : report.layers) {
    kept += layers.is_int8 ? 0 : layers.names.size();
  }
  std::vector<TableRow> facts{
      {"calibrated", fmt::format("by {} on {}, on {}", to_string(options.method),
                                 count_of(report.items, "item"), report.device)},
      {"int8", as_percent(report.int8_share) + " of the multiply-adds"},
      {"kept in fp16", count_of(kept, "layer")},
      {"error", fmt::format("{:.4f} against fp32, on {} of the items", report.error,
                            report.compared_items)}};
  if (report.agreement) {
    facts.push_back({"agreement", as_percent(*report.agreement) + " of the results"});
  }
  print_table("<<", facts);
  if (report.error > 1.25 * options.tolerance) {
    log_message(LogLevel::kWarning,
                "INT8 is further from FP32 than the tolerance: try a larger --search, or a lower "
                "--tolerance");
  }
  if (report.int8_share < 0.25) {
    log_message(LogLevel::kWarning,
                "so little of this model bears INT8 that it will gain no speed");
  }
  return report.failed_sources > 0 ? kExitFailed : kExitDone;
}

}  // namespace framejet::cli
