#pragma once

#include <string>

#include "framejet/config.hpp"
#include "model/int8/calibration.hpp"
#include "model/model.hpp"

namespace framejet {

/// Call it before calibrating, which may take minutes. Throws if `path` is not writable, or is a
/// file that `config` reads. Only the `calibrated` stage's previous scales may be overwritten.
void check_calibration_output(const std::string& path, const PipelineConfig& config,
                              const StageConfig& calibrated, const Model& model);

/// Writes JSON, a TensorRT cache or Q/DQ ONNX, by the extension. `model` must be quantised already.
void write_calibration_output(const std::string& path, const Calibration& calibration,
                              const Model& model);

}  // namespace framejet
