#include "tools/calibrate/calibration_output.hpp"

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/text/strings.hpp"
#include "compiler/onnx/export.hpp"
#include "framejet/error.hpp"
#include "model/portable_onnx.hpp"
#include "sinks/file_guard.hpp"

namespace framejet {
namespace {

enum class CalibrationForm { kJson, kCache, kModel };

CalibrationForm calibration_form(const std::string& path) {
  const std::string extension = ascii_lower(std::filesystem::path(path).extension().string());
  if (extension == ".fje") {
    throw ConfigError("the output {}: write scales.json, and give that to `framejet build`", path);
  }
  return extension == ".onnx"                             ? CalibrationForm::kModel
         : extension == ".cache" || extension == ".table" ? CalibrationForm::kCache
                                                          : CalibrationForm::kJson;
}

void check_can_export(const Model& model) {
  const Graph& graph = model.graph;
  const auto odd = std::ranges::find_if_not(graph.nodes, onnx::can_export, &Node::op);
  if (odd != graph.nodes.end() || std::ranges::any_of(graph.outputs, &Port::is_count)) {
    throw ModelError("{}: {} cannot be written as ONNX again; write scales.json instead",
                     model.name,
                     odd == graph.nodes.end() ? "an output of varying size"
                                              : fmt::format("its node '{}'", odd->name));
  }
}

}  // namespace

void check_calibration_output(const std::string& path, const PipelineConfig& config,
                              const StageConfig& calibrated, const Model& model) {
  FileGuard guard;
  guard.protect(model.path, "the model");
  guard.protect(config.file, "the pipeline file");
  for (StageConfig stage : config.stages) {
    if (stage.model == calibrated.model) {
      stage.engine.calibration.clear();
    }
    guard.protect(stage);
  }
  for (const SourceConfig& source : config.sources) {
    guard.protect(source.uri, "the source");
  }
  guard.check(path);
  if (calibration_form(path) == CalibrationForm::kModel) {
    check_can_export(model);
  }
  prepare_plain_output(path, "scales.json");
}

void write_calibration_output(const std::string& path, const Calibration& calibration,
                              const Model& model) {
  const CalibrationForm form = calibration_form(path);
  const std::string bytes =
      form == CalibrationForm::kModel
          ? portable_onnx(model.graph, store_hf_settings(model.hf_settings, model.metadata))
          : (form == CalibrationForm::kCache ? to_tensorrt_cache(calibration)
                                             : serialize(calibration));
  write_file_atomically(path, bytes, Durability::kOnDisk);
}

}  // namespace framejet
