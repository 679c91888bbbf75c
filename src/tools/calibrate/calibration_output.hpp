#pragma once

#include <string>

#include "framejet/config.hpp"
#include "model/int8/calibration.hpp"
#include "model/model.hpp"

namespace framejet {

/// Before the work, which may take minutes. Throws if `path` cannot be written, or if that would
/// harm a file that `config` reads, other than the earlier scales of the `calibrated` stage.
void check_calibration_output(const std::string& path, const PipelineConfig& config,
                              const StageConfig& calibrated, const Model& model);

/// In the form that the extension names. `model` has the calibration applied.
void write_calibration_output(const std::string& path, const Calibration& calibration,
                              const Model& model);

}  // namespace framejet
