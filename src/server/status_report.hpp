#pragma once

#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"
#include "power/sensor.hpp"
#include "server/http.hpp"

namespace framejet {

/// A snapshot of everything that /metrics and /status report.
struct StatusReport {
  Status status;
  std::vector<cuda::Sensor> sensors;
  PowerLimits limits;
  double level = 1;  ///< Governor::level.
};

/// The response to /metrics. It keeps no state, so a removed source's series disappear.
HttpResponse metrics_of(const StatusReport& report);

}  // namespace framejet
