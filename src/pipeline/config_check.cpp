#include "pipeline/config_check.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/picture.hpp"
#include "core/words.hpp"
#include "framejet/error.hpp"
#include "media/url.hpp"

namespace framejet {
namespace {

constexpr int kMaxObjectsInFrame = 10'000;

template <typename Number>
void check_range(std::string_view name, Number value, Number least, Number most) {
  if (!(value >= least && value <= most)) {
    throw ConfigError("{} must be from {} to {}, not {}", name, least, most, value);
  }
}

const std::string& name_in_stages(const SourceConfig& source) {
  return source.name.empty() ? source.uri : source.name;
}

void check_sources(const std::vector<SourceConfig>& sources) {
  if (sources.empty()) {
    throw ConfigError("there is no source: name a video, an image, a folder, a pattern or a URL");
  }
  std::set<std::string_view> names;
  for (const SourceConfig& source : sources) {
    check_values(source);
    if (source.uri.empty()) {
      throw ConfigError("a source has an empty path");
    }
    if (!source.name.empty() && !names.insert(source.name).second) {
      throw ConfigError("two sources are named '{}'", source.name);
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
    if (stage.model.empty()) {
      throw ConfigError("stage '{}' has no model", stage.name);
    }
    if (!names.insert(stage.name).second) {
      throw ConfigError("two stages are named '{}': give each its own `name`", stage.name);
    }
    for (const std::string& name : stage.sources) {
      if (std::ranges::find(config.sources, name, name_in_stages) == config.sources.end()) {
        throw ConfigError("stage '{}' runs on '{}', but no source has that name", stage.name, name);
      }
    }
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

void check_values(const StageConfig& stage) {
  check_range("score", stage.score, 0.0F, 1.0F);
  check_range("iou", stage.iou, 0.0F, 1.0F);
  check_range("max_objects", stage.max_objects, 1, kMaxObjectsInFrame);
  check_values(stage.preprocess);
  check_values(stage.engine);
}

void check_values(const OutputConfig& output) {
  if (is_url(output.uri)) {
    // The rest of a URL may hold a password.
    throw ConfigError("outputs to {}:// are not supported yet: name a file",
                      output.uri.substr(0, output.uri.find(':')));
  }
}

void check_values(const PipelineConfig& config) {
  if (config.max_frames.value_or(1) < 1) {
    throw ConfigError("the most frames to read must be 1 or more, not {}", *config.max_frames);
  }
}

void check_config(const PipelineConfig& config) {
  check_values(config);
  check_sources(config.sources);
  check_stages(config);
  for (const OutputConfig& output : config.outputs) {
    check_values(output);
  }
}

Device shared_device(const PipelineConfig& config) {
  const StageConfig* chooser = nullptr;
  for (const StageConfig& stage : config.stages) {
    if (stage.engine.device.kind == Device::Kind::kAuto) {
      continue;
    }
    if (chooser != nullptr && chooser->engine.device != stage.engine.device) {
      throw ConfigError(
          "stages on different devices are not supported yet: '{}' is on {}, '{}' on {}",
          chooser->name, to_string(chooser->engine.device), stage.name,
          to_string(stage.engine.device));
    }
    chooser = &stage;
  }
  return chooser != nullptr ? chooser->engine.device : Device{};
}

bool runs_on(const StageConfig& stage, const SourceConfig& source) {
  return stage.sources.empty() || std::ranges::count(stage.sources, name_in_stages(source)) > 0;
}

}  // namespace framejet
