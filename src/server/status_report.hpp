#pragma once

#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"
#include "power/sensor.hpp"

namespace framejet {

/// All that the metrics and the page tell of.
struct StatusReport {
  Status status;
  std::vector<cuda::Sensor> sensors;
  PowerLimits limits;
  double level = 1;  ///< The governor's.
};

}  // namespace framejet
