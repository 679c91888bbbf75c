#pragma once

#include <span>
#include <string>

#include "cascade/stage_tree.hpp"
#include "framejet/config.hpp"

namespace framejet {

// These throw a ConfigError if a value is out of its key's range. Missing values pass.
void check_values(const PreprocessOptions& preprocess);
void check_values(const TargetConfig& target);
void check_values(const RuleConfig& rule);
void check_values(const StageConfig& stage);
void check_values(const OutputConfig& output);

/// Checks the source's values, and that none is missing.
void check_source(const SourceConfig& source);
/// Checks that every value is valid and present, and that all names resolve.
void check_config(const PipelineConfig& config);

/// The name by which stages, rules and targets refer to the source.
const std::string& source_name(const SourceConfig& source);
/// Whether a stage's or a rule's `sources` list includes `source`. An empty list includes all.
bool applies_to(std::span<const std::string> sources, const SourceConfig& source);
/// Whether the stage and all its ancestors apply to `source`.
bool runs_on(const StageNode& node, const SourceConfig& source);

}  // namespace framejet
