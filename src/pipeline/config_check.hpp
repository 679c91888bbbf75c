#pragma once

#include "framejet/config.hpp"

namespace framejet {

// These throw a ConfigError if a value is out of its range. What is merely missing passes, so that
// the pipeline file can check after each key, and give its line.
void check_values(const SourceConfig& source);
void check_values(const PreprocessOptions& preprocess);
void check_values(const StageConfig& stage);
void check_values(const OutputConfig& output);
void check_values(const PipelineConfig& config);

/// All the values, and that the parts are complete and fit together.
void check_config(const PipelineConfig& config);

/// The device that all the stages run on. Throws ConfigError if they ask for different ones.
Device shared_device(const PipelineConfig& config);

/// Whether `stage` runs on the frames of `source`.
bool runs_on(const StageConfig& stage, const SourceConfig& source);

}  // namespace framejet
