#include "arguments.hpp"

#include <algorithm>
#include <filesystem>

#include "framejet/error.hpp"

namespace framejet::cli {

EngineOptions EngineArguments::over(EngineOptions options) const {
  if (device) {
    options.device = parse_device(*device);
  }
  if (precision) {
    options.precision = parse_precision(*precision);
  }
  if (batch) {
    if (*batch < 1 || *batch > kMaxBatch) {
      throw ConfigError("--batch must be from 1 to {}, not {}", kMaxBatch, *batch);
    }
    options.batch = batch;
  }
  if (tune) {
    options.tuning = parse_tuning(*tune);
  }
  if (libraries) {
    options.libraries = parse_libraries(*libraries);
  }
  for (const std::string& shape : shapes) {
    const std::size_t equals = shape.rfind('=');
    if (equals == std::string::npos) {
      throw ConfigError("--shape {}: name the input too, as in images=1x3x640x640", shape);
    }
    set_shape(options, shape.substr(0, equals), shape.substr(equals + 1));
  }
  for (const std::string& layers : layer_precisions) {
    options.layer_precisions.push_back(parse_layer_precision(layers));
  }
  options.plugins.insert(options.plugins.begin(), plugins.begin(), plugins.end());
  if (max_memory) {
    options.max_memory_bytes = parse_byte_size(*max_memory);
  }
  options.calibration = calibration.value_or(options.calibration);
  return options;
}

StageConfig StageArguments::over(StageConfig stage) const {
  stage.model = model.value_or(stage.model);
  stage.format = format.value_or(stage.format);
  stage.labels = labels.value_or(stage.labels);
  stage.classes = classes.empty() ? stage.classes : classes;
  stage.score = score.value_or(stage.score);
  stage.iou = iou.value_or(stage.iou);
  stage.track = track || stage.track;
  return stage;
}

bool set_stage_key(StageConfig& stage, const std::string& setting, std::string_view also) {
  if (!setting.starts_with("preprocess.") && (also.empty() || !setting.starts_with(also))) {
    return false;
  }
  PipelineConfig config{.stages = {stage}};
  apply_setting(config, fmt::format("stages.{}.{}", stage.name, setting));
  stage = config.stages[0];
  return true;
}

bool is_pipeline_file(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return extension == ".yaml" || extension == ".yml";
}

InputFiles name_input_files(const std::vector<std::string>& assignments) {
  InputFiles files;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
      throw ConfigError("--input {}: write NAME=FILE.npy; `inspect` shows the names", assignment);
    }
    const std::string name = assignment.substr(0, equals);
    if (!files.emplace(name, assignment.substr(equals + 1)).second) {
      throw ConfigError("the input '{}' is given twice", name);
    }
  }
  return files;
}

}  // namespace framejet::cli
