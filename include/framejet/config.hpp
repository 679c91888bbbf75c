#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/engine_options.hpp"
#include "framejet/preprocess.hpp"

namespace framejet {

struct SourceConfig {
  std::string uri;  ///< A video, an image, a folder, a pattern or a URL.
  std::string
      name;  ///< For results and stages. If empty, the path, or the URL without credentials.
  /// The part of a video to read. Frames and times still count from its start.
  double from_seconds = 0;
  std::optional<double> to_seconds;
};

/// One model, and what to make of its output.
struct StageConfig {
  std::string name = "detect";
  std::string model;   ///< A path, or `hf://owner/repo/file`.
  std::string format;  ///< If empty, the model's metadata or output shapes must settle it.
  std::string labels;  ///< A file with one class name on each line. If empty, the model's own.
  std::vector<std::string> classes;  ///< The names or numbers to keep. If empty, all.
  float score = 0.25F;
  float iou = 0.45F;
  int max_objects = 300;  ///< In one frame: the best are kept.
  bool track = false;
  PreprocessOptions preprocess;
  EngineOptions engine;
  std::vector<std::string> sources;  ///< The names of the sources that it runs on. If empty, all.
};

struct OutputConfig {
  /// A file whose extension says what to write, or "-" for JSON Lines on standard output.
  /// `{source}` stands for each source's name; `{frame}` and `{file}` tell images apart.
  std::string uri;
};

enum class DecodeMode {
  kAuto,      ///< NVDEC where the stages run on a GPU that can; otherwise software.
  kHardware,  ///< A video that NVDEC cannot decode fails.
  kSoftware,
};

/// Takes the words of the command line, and throws a ConfigError that lists them.
DecodeMode parse_decode_mode(std::string_view text);

struct PipelineConfig {
  std::vector<SourceConfig> sources;
  std::vector<StageConfig> stages;
  std::vector<OutputConfig> outputs;
  DecodeMode decode = DecodeMode::kAuto;
  std::optional<std::int64_t> max_frames;  ///< Of each source.
  std::string stats;                       ///< A file for the summary, as JSON.
  bool progress = false;                   ///< Whether to draw a bar if there is a terminal.
  std::string file;  ///< Where this was loaded from: no output may replace it.
};

/// Reads a pipeline file. Its paths are taken from its own folder. It may leave out sources, stages
/// or outputs for the caller to add. Throws a ConfigError that gives the line.
PipelineConfig load_pipeline(const std::string& path);

/// Changes one key of the pipeline file, as `--set` does: "stages.vehicles.score=0.4". A value in
/// brackets or braces is YAML, and any other is taken as it stands. Throws ConfigError.
void apply_setting(PipelineConfig& config, std::string_view assignment);

}  // namespace framejet
