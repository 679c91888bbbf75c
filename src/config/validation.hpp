#pragma once

#include <span>
#include <string>

#include "cascade/stage_tree.hpp"
#include "framejet/config.hpp"

namespace framejet {

// These throw a ConfigError if a value is out of its range. What is merely missing passes, so that
// the pipeline file can check after each key, and give its line.
void check_values(const SourceConfig& source);
void check_values(const PreprocessOptions& preprocess);
void check_values(const ObjectFilter& where);
void check_values(const TargetConfig& target);
void check_values(const RuleConfig& rule);
void check_values(const StageConfig& stage);
void check_values(const OutputConfig& output);
void check_values(const PipelineConfig& config);

/// Its values, and that it is complete.
void check_source(const SourceConfig& source);
/// All the values, and that the parts are complete and fit together.
void check_config(const PipelineConfig& config);

/// What stages, rules and targets call it.
const std::string& source_name(const SourceConfig& source);
/// Whether the `sources` of a stage or a rule take in `source`.
bool applies_to(std::span<const std::string> sources, const SourceConfig& source);
/// Whether the stage and all its ancestors do.
bool runs_on(const StageNode& node, const SourceConfig& source);

}  // namespace framejet
