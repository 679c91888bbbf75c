#pragma once

#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"
#include "power/sensor.hpp"

namespace framejet {

/// A snapshot of everything that /metrics and /status report.
struct StatusReport {
  Status status;
  std::vector<cuda::Sensor> sensors;
  PowerLimits limits;
  double level = 1;  ///< Governor::level.
};

}  // namespace framejet
