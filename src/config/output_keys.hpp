#pragma once

#include "config/setting.hpp"
#include "framejet/config.hpp"

namespace framejet {

/// Reads the keys of one output. Throws SettingError.
void read_output(const Setting& mapping, OutputConfig& output);

}  // namespace framejet
