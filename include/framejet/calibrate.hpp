#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/config.hpp"

namespace framejet {

/// How a tensor's INT8 range is chosen from the histogram of its values.
enum class CalibrationMethod {
  kMse,         ///< Minimises the squared error of rounding and clipping together.
  kMinMax,      ///< Covers every value that was seen, so nothing is clipped.
  kPercentile,  ///< Clips the values above a fixed percentile.
  kEntropy,     ///< Minimises the Kullback-Leibler divergence, as TensorRT does.
};

/// Parses a method's name as `--method` takes it. Throws a ConfigError that lists the valid names.
CalibrationMethod parse_calibration_method(std::string_view text);
std::string_view to_string(CalibrationMethod method);

struct CalibrateOptions {
  std::string stage;  ///< The stage whose model is calibrated. Optional if there is only one.
  CalibrationMethod method = CalibrationMethod::kMse;
  double percentile = 99.999;
  /// The number of frames or crops on which each layer's sensitivity to INT8 is measured. The
  /// default is 32 on a GPU and 8 on a CPU. With 0, no layer falls back to FP16.
  std::optional<int> search_items;
  /// The most sensitive layers fall back to FP16 until the model's error (see CalibrationReport) is
  /// below this value. Layers that cost little speed also fall back, down to half of this error.
  double tolerance = 0.06;
};

/// What `calibrate` chose, and how accurate the result is. Each error is a root mean square against
/// FP32. For a detector it measures the change in the boxes' scores and their loss of IoU; for any
/// other model it measures the change in the outputs, relative to their magnitude.
struct CalibrationReport {
  /// A group of layers whose inputs share one scale, so that all run in INT8 or all in FP16.
  struct Layers {
    std::vector<std::string> names;
    double range = 0;             ///< The clipping threshold; 0 if the values are unfit for INT8.
    double share = 0;             ///< The group's fraction of the model's multiply-adds.
    std::optional<double> error;  ///< The model's error when only this group runs in INT8.
    bool is_int8 = false;
  };

  std::string device;
  std::int64_t items = 0;  ///< The number of frames or crops used.
  int failed_sources = 0;
  std::vector<Layers> layers;
  double int8_share = 0;  ///< The fraction of the model's multiply-adds that run in INT8.

  // A comparison of the INT8 engine with the FP32 engine, on a sample of the items.
  int compared_items = 0;
  double error = 0;
  /// The fraction of either engine's objects, classes or texts that the other engine gives too.
  std::optional<double> agreement;
};

/// Finds INT8 scales for one stage's model, on what a run of `config` would feed it: frames, or the
/// crops of its parent's objects. It needs no labels, and writes none of the run's outputs.
///
/// `path` gets a Q/DQ model if it ends in .onnx, a TensorRT calibration cache if it ends in .cache
/// or .table, and otherwise JSON. The last two are for EngineOptions::calibration.
CalibrationReport calibrate(const PipelineConfig& config, const std::string& path,
                            const CalibrateOptions& options = {});

}  // namespace framejet
