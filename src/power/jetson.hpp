#pragma once

#include <string>

#include "power/sensor.hpp"

// NVML reports almost nothing on a Jetson, so these read sysfs, below $FRAMEJET_SYSTEM_ROOT if set.

namespace framejet::cuda {

bool is_jetson();

/// The power of the whole module, its hottest thermal zone, and its GPU's load.
Sensor open_jetson_sensor();

/// The nvpmodel power mode, as "25W (mode 1)". Throws a DeviceError if its status file is missing.
std::string jetson_power_mode();

}  // namespace framejet::cuda
