#pragma once

#include "power/sensor.hpp"

namespace framejet::cuda {

/// The sensor of cuda:`index`, through the driver's management library. Throws DeviceError.
Sensor open_nvml_sensor(int index);

}  // namespace framejet::cuda
