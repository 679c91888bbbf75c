#pragma once

#include "framejet/config.hpp"
#include "pipeline/setting.hpp"

namespace framejet {

/// Changes what `mapping` has keys for. Throws SettingError.
void read_stage(const Setting& mapping, StageConfig& stage);

}  // namespace framejet
