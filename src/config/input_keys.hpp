#pragma once

// The nested tables that say what a stage's model is shown: `preprocess`, `where` and `start`.

#include "config/key_table.hpp"

namespace framejet {

extern const KeyTable<PreprocessOptions> kPreprocessKeys;
extern const KeyTable<ObjectFilter> kWhereKeys;
extern const KeyTable<TargetConfig> kTargetKeys;

/// One box or mapping, or a list of them.
void read_targets(const YamlNode& node, StageConfig& stage);

}  // namespace framejet
