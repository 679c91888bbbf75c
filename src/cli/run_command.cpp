#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "commands.hpp"
#include "framejet/error.hpp"
#include "framejet/message.hpp"
#include "framejet/pipeline.hpp"
#include "interrupt.hpp"

namespace framejet::cli {
namespace {

/// The pipeline file if there is one, with the command line's sources in place of its own.
PipelineConfig read_inputs(const std::vector<std::string>& inputs) {
  if (std::ranges::count_if(inputs, is_pipeline_file) > 1) {
    throw ConfigError("a run takes one pipeline file, not several");
  }
  PipelineConfig config;
  std::vector<SourceConfig> sources;
  for (const std::string& input : inputs) {
    if (is_pipeline_file(input)) {
      config = load_pipeline(input);
    } else {
      sources.push_back({input});
    }
  }
  if (!sources.empty()) {
    config.sources = sources;
  }
  return config;
}

void apply_stage_arguments(const StageArguments& given, PipelineConfig& config) {
  if (given == StageArguments{}) {
    return;
  }
  if (config.stages.size() > 1) {
    throw ConfigError(
        "{} has several stages, so say which one an option is for, as in --set stages.{}.score=0.4",
        config.file, config.stages.front().name);
  }
  config.stages.resize(1);
  config.stages.front() = given.over(config.stages.front());
}

/// The boxes go to the only stage, or else to the only one that follows targets.
void apply_starts(const std::vector<std::string>& boxes, PipelineConfig& config) {
  const auto follows = [&](const StageConfig& stage) {
    return config.stages.size() == 1 || stage.format == "ostrack" || !stage.start.empty();
  };
  if (boxes.empty() || config.stages.empty()) {
    return;
  }
  if (std::ranges::count_if(config.stages, follows) != 1) {
    throw ConfigError("--start needs exactly one stage of the format ostrack");
  }
  std::string list;
  for (const std::string& box : boxes) {
    if (box.find_first_not_of("0123456789+-., ") != std::string::npos) {
      throw ConfigError("--start takes four numbers, as in 100,50,180,200, not '{}'", box);
    }
    list += fmt::format("[{}],", box);
  }
  const std::string& name = std::ranges::find_if(config.stages, follows)->name;
  apply_setting(config, fmt::format("stages.{}.start=[{}]", name, list));
}

void apply_engine_arguments(EngineArguments given, PipelineConfig& config) {
  if (given.device && !config.stages.empty()) {
    apply_setting(config, "device=" + *std::exchange(given.device, std::nullopt));
  }
  for (StageConfig& stage : config.stages) {
    stage.engine = given.over(stage.engine);
  }
}

void apply_source_arguments(const SourceArguments& given, PipelineConfig& config) {
  for (SourceConfig& source : config.sources) {
    source.realtime = source.realtime || given.realtime;
    source.loop = source.loop || given.loop;
    source.user = given.user.value_or(source.user);
    source.password = given.password.value_or(source.password);
    source.live = given.live ? given.live : source.live;
  }
  if (given.transport) {
    apply_setting(config, "sources.*.transport=" + *given.transport);
  }
  if (given.timeout) {
    apply_setting(config, "sources.*.timeout=" + *given.timeout);
  }
}

void apply_service_arguments(const RunArguments& given, PipelineConfig& config) {
  config.server.listen = given.listen.value_or(config.server.listen);
  // It has no option, since every user of the machine can read a command line.
  if (const char* token = std::getenv("FRAMEJET_TOKEN"); token && config.server.token.empty()) {
    config.server.token = token;
  }
  config.limits.watts = given.max_watts ? given.max_watts : config.limits.watts;
  config.limits.celsius = given.max_celsius ? given.max_celsius : config.limits.celsius;
}

PipelineConfig make_config(const RunArguments& arguments) {
  PipelineConfig config = read_inputs(arguments.inputs);
  apply_stage_arguments(arguments.stage, config);
  apply_starts(arguments.starts, config);
  apply_service_arguments(arguments, config);
  apply_engine_arguments(arguments.engine, config);
  apply_source_arguments(arguments.source, config);
  if (arguments.max_frames) {
    config.max_frames = arguments.max_frames;
  }
  if (arguments.decode) {
    config.decode = parse_decode_mode(*arguments.decode);
  }
  if (!arguments.outputs.empty()) {
    config.outputs.clear();
  }
  for (const std::string& uri : arguments.outputs) {
    config.outputs.push_back({uri});
  }
  for (const std::string& setting : arguments.settings) {
    apply_setting(config, setting);
  }
  if (config.outputs.empty()) {
    config.outputs = {{"-"}};
  }
  config.stats = arguments.stats;
  config.progress = true;
  return config;
}

std::string count_of(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void log_stage(const StageSummary& stage) {
  log_message(LogLevel::kInfo, fmt::format("stage {}: {} on {}, {:.0f} a second, mean batch {:.1f}",
                                           stage.name, count_of(stage.items, "item"), stage.device,
                                           stage.items_per_second, stage.mean_batch));
}

void log_counts(const SourceSummary& source) {
  if (source.dropped_frames > 0) {
    log_message(LogLevel::kWarning,
                fmt::format("{}: {} dropped, since the stages fell behind", source.name,
                            count_of(source.dropped_frames, "frame")));
  }
  if (source.damaged_frames > 0) {
    log_message(LogLevel::kWarning,
                fmt::format("{}: {} left out, since what they are predicted from was lost",
                            source.name, count_of(source.damaged_frames, "frame")));
  }
  for (const RuleSummary& rule : source.rules) {
    log_message(LogLevel::kInfo, fmt::format("rule {} on {}: {} in, {} out", rule.name, source.name,
                                             rule.in, rule.out));
  }
}

/// Logs a network output's counts, and a file's only if it lost records.
void log_delivery(const OutputSummary& output) {
  const bool is_file = output.name.find("://") == std::string::npos;
  if (output.lost > 0 || !is_file) {
    log_message(output.lost > 0 ? LogLevel::kWarning : LogLevel::kInfo,
                fmt::format("{}: {} {}, {} lost", output.name, output.sent,
                            is_file ? "written" : "sent", output.lost));
  }
}

void log_summary(const Summary& summary) {
  std::string steps;
  for (const StepTime& step : summary.steps) {
    steps += fmt::format("{}{} {:.3f}", steps.empty() ? "" : ", ", step.name,
                         1000 * step.seconds / summary.frames);
  }
  log_message(LogLevel::kInfo,
              fmt::format("{} and {} in {:.1f} s on {}: {:.1f} fps after {:.1f} s of start-up",
                          count_of(summary.frames, "frame"), count_of(summary.objects, "object"),
                          summary.seconds, summary.device, summary.fps, summary.startup_seconds));
  log_message(LogLevel::kInfo, "ms per frame: " + steps);
  if (summary.stages.size() > 1) {
    std::ranges::for_each(summary.stages, log_stage);
  }
  std::ranges::for_each(summary.sources, log_counts);
  std::ranges::for_each(summary.outputs, log_delivery);
  log_message(LogLevel::kInfo,
              fmt::format("limited by {}; mean batch {:.1f}, {:.1f} cores, {} MiB of host memory",
                          summary.limiting_step, summary.mean_batch, summary.steady_cores,
                          summary.peak_host_bytes >> 20));
  if (summary.mean_watts && summary.frames_per_joule) {
    log_message(LogLevel::kInfo, fmt::format("{:.1f} W, {:.2f} frames per joule",
                                             *summary.mean_watts, *summary.frames_per_joule));
  }
}

Summary run_and_report(Pipeline& pipeline) {
  const auto report = [&] {
    if (const std::optional<Summary> summary = pipeline.summary(); summary && summary->frames > 0) {
      log_summary(*summary);
    }
  };
  try {
    Summary summary = pipeline.run();
    report();
    return summary;
  } catch (const OutputError&) {  // The other outputs are complete, so the summary still matters.
    report();
    throw;
  }
}

}  // namespace

int execute(const RunArguments& arguments) {
  // Until the models are built nothing is written, so a signal may just end the process.
  // SIGHUP may come from logrotate, and must not end a service that is starting.
  defer_hangups();
  Pipeline pipeline(make_config(arguments));
  const InterruptWatch interrupt(
      [&] {
        pipeline.stop();
        log_message(LogLevel::kWarning,
                    "interrupted: completing the outputs; again to end at once");
      },
      [&] { return pipeline.reopen_outputs(); });
  const Summary summary = run_and_report(pipeline);

  const int failed = summary.failed_sources();
  if (failed > 0 && summary.sources.size() > 1) {
    log_message(LogLevel::kInfo,
                fmt::format("{} of {} sources failed", failed, summary.sources.size()));
  }
  if (summary.stopped) {
    // The outputs are complete. Exiting frees many NVDEC decoders faster than their destructors.
    std::fflush(nullptr);
    std::_Exit(kExitSignalled + interrupt.signal());
  }
  return failed > 0 ? kExitFailed : kExitDone;
}

}  // namespace framejet::cli
