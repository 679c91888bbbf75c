#pragma once

#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"
#include "power/sensor.hpp"
#include "server/http.hpp"

namespace framejet {

struct StatusReport {
  Status status;
  std::vector<cuda::Sensor> sensors;
  PowerLimits limits;
  double level = 1;  ///< The fraction of skippable frames kept under power and heat limits.
};

/// The response to /metrics. It keeps no state, so a removed source's series disappear.
HttpResponse metrics_of(const StatusReport& report);

}  // namespace framejet
