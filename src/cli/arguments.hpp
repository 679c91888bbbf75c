#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "framejet/config.hpp"

// The command line as plain data. What is empty was not given.

namespace framejet::cli {

struct EngineArguments {
  std::optional<std::string> device;
  std::optional<std::string> precision;
  std::optional<int> batch;
  std::vector<std::string> shapes;
  std::optional<std::string> tune;
  std::vector<std::string> layer_precisions;
  std::vector<std::string> plugins;
  std::optional<std::string> max_memory;
  std::optional<std::string> libraries;
  std::optional<std::string> calibration;

  /// `options`, with what was given in its place. Throws ConfigError.
  EngineOptions over(EngineOptions options = {}) const;
};

struct StageArguments {
  std::optional<std::string> model;
  std::optional<std::string> format;
  std::optional<std::string> labels;
  std::vector<std::string> classes;
  std::optional<float> score;
  std::optional<float> iou;
  bool track = false;

  /// `stage`, with what was given in its place.
  StageConfig over(StageConfig stage) const;
  bool operator==(const StageArguments&) const = default;
};

/// They apply to every source.
struct SourceArguments {
  bool realtime = false;
  bool loop = false;
  std::optional<std::string> user;
  std::optional<std::string> password;
  std::optional<std::string> transport;
  std::optional<std::string> timeout;
  std::optional<bool> live;
};

struct RunArguments {
  std::vector<std::string> inputs;  ///< Sources, and perhaps a pipeline file.
  StageArguments stage;
  std::vector<std::string> starts;
  EngineArguments engine;
  std::optional<std::int64_t> max_frames;
  std::optional<std::string> decode;
  SourceArguments source;
  std::vector<std::string> outputs;
  std::string stats;
  std::vector<std::string> settings;
  std::optional<std::string> listen;
  std::optional<double> max_watts;
  std::optional<double> max_celsius;
};

struct InferArguments {
  std::string model;
  EngineArguments engine;
  std::vector<std::string> inputs;
  std::string folder;
};

struct BuildArguments {
  std::string model;
  EngineArguments engine;
  std::string path;
};

struct InspectArguments {
  std::string model;
  EngineArguments engine;
};

struct CheckArguments {
  StageArguments stage;
  std::string source;
  EngineArguments engine;
  int frames = 2;
  std::vector<std::string> settings;
  std::vector<std::string> inputs;
  std::optional<double> tolerance;
};

struct BenchArguments {
  std::string model;
  EngineArguments engine;
  double seconds = 2;
  bool json = false;
};

struct EvalArguments {
  StageArguments stage;
  EngineArguments engine;
  std::string images;
  std::string truth;
  std::string names;
  std::string predictions;
  std::vector<std::string> settings;
  bool json = false;
};

struct CalibrateArguments {
  std::string model;  ///< Or a pipeline file.
  std::vector<std::string> sources;
  std::string path;
  std::string stage_name;
  std::optional<std::string> method;
  std::optional<double> percentile;
  std::optional<int> search_items;
  std::optional<double> tolerance;
  std::optional<std::int64_t> max_frames;
  StageArguments stage;
  std::vector<std::string> settings;
  EngineArguments engine;
};

struct DoctorArguments {};

struct CompletionArguments {
  std::string shell;
};

/// The help, the version, or the words that complete a command line.
struct PrintArguments {
  std::string text;
};

using Arguments = std::variant<PrintArguments, RunArguments, InferArguments, BuildArguments,
                               InspectArguments, CheckArguments, BenchArguments, CalibrateArguments,
                               EvalArguments, DoctorArguments, CompletionArguments>;

using InputFiles = std::map<std::string, std::string>;

/// From what `--input` was given. Throws ConfigError.
InputFiles name_input_files(const std::vector<std::string>& assignments);

/// Applies a `--set` of a command with one stage, if it begins with "preprocess." or with `also`.
/// Returns whether it does. Throws ConfigError.
bool set_stage_key(StageConfig& stage, const std::string& setting, std::string_view also = "");

bool is_pipeline_file(const std::string& path);

}  // namespace framejet::cli
