#pragma once

#include <optional>
#include <string>
#include <vector>

#include "framejet/engine_options.hpp"
#include "framejet/preprocess.hpp"

namespace framejet {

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
};

}  // namespace framejet
