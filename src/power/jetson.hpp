#pragma once

#include <string>

#include "power/sensor.hpp"

// A Jetson's NVML tells next to nothing, so these read Linux's own files: those below
// `$FRAMEJET_SYSTEM_ROOT` if that is set.

namespace framejet::cuda {

bool is_jetson();

/// The power of the whole module, its hottest thermal zone, and its GPU's load.
Sensor open_jetson_sensor();

/// What nvpmodel has set: "25W (mode 1)". Throws DeviceError if it has left no note.
std::string jetson_power_mode();

}  // namespace framejet::cuda
