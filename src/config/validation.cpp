#include "config/validation.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analytics/rule_evaluator.hpp"
#include "base/picture.hpp"
#include "base/text/choices.hpp"
#include "framejet/error.hpp"
#include "media/url.hpp"

namespace framejet {
namespace {

constexpr int kMaxObjectsInFrame = 10'000;
constexpr int kLongestPeriod = 1'000'000;

template <typename Number>
void check_range(std::string_view name, Number value, Number least, Number most) {
  if (!(value >= least && value <= most)) {
    throw ConfigError("{} must be from {} to {}, not {}", name, least, most, value);
  }
}

void check_pushed_source(const SourceConfig& source) {
  if (source.name.empty() || !source.uri.empty()) {
    throw ConfigError("a pushed source needs a `name`, and no `uri`");
  }
  if (source.from_seconds > 0 || source.to_seconds || source.realtime || source.loop) {
    throw ConfigError("source '{}' is pushed, so it takes no `from`, `to`, `realtime` or `loop`",
                      source.name);
  }
  check_range("fps", source.fps, 0.001, 1000.0);
}

void check_sources(const PipelineConfig& config) {
  if (config.sources.empty() && !config.awaits_sources()) {
    throw ConfigError("there is no source: name a video, an image, a folder, a pattern or a URL");
  }
  std::set<std::string_view> names;
  for (const SourceConfig& source : config.sources) {
    check_source(source);
    if (!source.name.empty() && !names.insert(source.name).second) {
      throw ConfigError("two sources are named '{}'", source.name);
    }
  }
}

void check_source_names(std::string_view user, std::span<const std::string> names,
                        const PipelineConfig& config) {
  for (const std::string& name : names) {
    if (std::ranges::count(config.sources, name, source_name) == 0 && !config.awaits_sources()) {
      throw ConfigError("{} runs on '{}', but no source has that name", user,
                        without_credentials(name));
    }
  }
}

void check_stages(const PipelineConfig& config) {
  if (config.stages.empty()) {
    throw ConfigError("there is no model: give --model, or a pipeline file with `stages`");
  }
  std::set<std::string_view> names;
  for (const StageConfig& stage : config.stages) {
    check_values(stage);
    if (stage.name.empty()) {
      throw ConfigError("a stage has an empty name");
    }
    if (stage.model.empty()) {
      throw ConfigError("stage '{}' has no model", stage.name);
    }
    if (!names.insert(stage.name).second) {
      throw ConfigError("two stages are named '{}': give each its own `name`", stage.name);
    }
    const std::string user = fmt::format("stage '{}'", stage.name);
    check_source_names(user, stage.sources, config);
    for (const TargetConfig& target : stage.start) {
      if (target.box.has_value() == !target.label.empty()) {
        throw ConfigError("{}: a target starts from either a `box` or a `class`", user);
      }
      check_source_names(user, {&target.source, target.source.empty() ? 0U : 1U}, config);
    }
  }
  parents_first(config.stages);
}

void check_rules(const PipelineConfig& config) {
  std::set<std::string_view> names;
  for (const RuleConfig& rule : config.rules) {
    check_values(rule);
    if (rule.name.empty()) {
      throw ConfigError("a rule has no `name`");
    }
    if (!names.insert(rule.name).second) {
      throw ConfigError("two rules are named '{}'", rule.name);
    }
    check_source_names(fmt::format("rule '{}'", rule.name), rule.sources, config);
  }
}

}  // namespace

DecodeMode parse_decode_mode(std::string_view text) {
  constexpr std::string_view kWords[] = {"auto", "hardware", "software"};
  return choose<DecodeMode>("decoder", text, kWords);
}

void check_values(const SourceConfig& source) {
  if (!(source.from_seconds >= 0 && std::isfinite(source.from_seconds))) {
    throw ConfigError("`from` must be 0 s or later, not {} s", source.from_seconds);
  }
  if (source.to_seconds && !(*source.to_seconds > source.from_seconds)) {
    throw ConfigError("`to` ({} s) must be later than `from` ({} s)", *source.to_seconds,
                      source.from_seconds);
  }
  check_range("the timeout in seconds", source.timeout_seconds, 0.1, 3600.0);
  check_range("stream", source.stream.value_or(0), 0, 1000);
  check_range("frame_rate", source.frame_rate.value_or(1), 0.0001, 100'000.0);
  check_range("aspect", source.aspect.value_or(1), 0.01, 100.0);
}

void check_source(const SourceConfig& source) {
  check_values(source);
  if (source.pushed) {
    check_pushed_source(source);
  } else if (source.uri.empty()) {
    throw ConfigError("a source has an empty path");
  }
}

void check_values(const PreprocessOptions& preprocess) {
  check_range("pad", preprocess.pad.value_or(0), 0.0F, 255.0F);
  if (preprocess.size) {
    check_range("the width", preprocess.size->width, 1, kMaxPictureSide);
    check_range("the height", preprocess.size->height, 1, kMaxPictureSide);
  }
  if (preprocess.scale == 0.0F || (preprocess.std && std::ranges::count(*preprocess.std, 0) > 0)) {
    throw ConfigError("neither scale nor std can be 0");
  }
}

void check_values(const ObjectFilter& where) {
  constexpr auto kLongestSide = static_cast<float>(kMaxPictureSide);
  check_range("min_score", where.min_score, 0.0F, 1.0F);
  check_range("min_size", where.min_size, 0.0F, kLongestSide);
  check_range("max_size", where.max_size.value_or(kLongestSide), where.min_size, kLongestSide);
  check_rule({.zone = where.zone});
}

void check_values(const TargetConfig& target) {
  const Box box = target.box.value_or(Box{0, 0, 1, 1});
  if (!(box.width() > 0 && box.height() > 0 && std::isfinite(box.width() * box.height()))) {
    throw ConfigError(
        "a target's box is x1, y1, x2, y2, with x2 > x1 and y2 > y1; not {}, {}, {}, {}", box.x1,
        box.y1, box.x2, box.y2);
  }
  if (!(target.at_seconds >= 0)) {
    throw ConfigError("`at` must be 0 s or later, not {} s", target.at_seconds);
  }
}

void check_values(const RuleConfig& rule) { check_rule(rule); }

void check_values(const StageConfig& stage) {
  check_range("margin", stage.margin.value_or(0), -0.4F, 4.0F);
  check_range("every", stage.every.frames, 1, kLongestPeriod);
  check_range("every", stage.every.seconds, 0.0, 1.0 * kLongestPeriod);
  check_range("until", stage.until.value_or(1), 0.0F, 1.0F);
  check_range("interval", stage.interval, 1, kLongestPeriod);
  check_values(stage.where);
  for (const TargetConfig& target : stage.start) {
    check_values(target);
  }
  check_range("score", stage.score, 0.0F, 1.0F);
  check_range("iou", stage.iou, 0.0F, 1.0F);
  check_range("max_objects", stage.max_objects, 1, kMaxObjectsInFrame);
  check_values(stage.preprocess);
  check_values(stage.engine);
}

void check_values(const PipelineConfig& config) {
  if (std::ranges::count(config.devices, Device::Kind::kAuto, &Device::kind) > 0) {
    throw ConfigError("a list of devices names each, as in [cuda:0, cuda:1]; `auto` stands alone");
  }
  check_range("decoders", config.decoders.value_or(1), 1, 32);
  check_range("the limit in watts", config.limits.watts.value_or(1), 1.0, 100'000.0);
  check_range("the limit in degrees Celsius", config.limits.celsius.value_or(1), 1.0, 125.0);
  if (config.max_frames.value_or(1) < 1) {
    throw ConfigError("the most frames to read must be 1 or more, not {}", *config.max_frames);
  }
}

void check_config(const PipelineConfig& config) {
  check_values(config);
  check_sources(config);
  check_stages(config);
  check_rules(config);
  for (const OutputConfig& output : config.outputs) {
    check_values(output);
  }
}

const std::string& source_name(const SourceConfig& source) {
  return source.name.empty() ? source.uri : source.name;
}

bool applies_to(std::span<const std::string> sources, const SourceConfig& source) {
  return sources.empty() || std::ranges::count(sources, source_name(source)) > 0;
}

bool runs_on(const StageNode& node, const SourceConfig& source) {
  const auto leaves_it_out = [&](const StageNode& stage) {
    return !applies_to(stage.config.sources, source);
  };
  return node.nearest(leaves_it_out) == nullptr;
}

}  // namespace framejet
