#pragma once

#include "config/setting.hpp"
#include "framejet/config.hpp"

namespace framejet {

/// Changes what `mapping` has keys for. Throws SettingError.
void read_source(const Setting& mapping, SourceConfig& source);

}  // namespace framejet
