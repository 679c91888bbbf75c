#pragma once

#include <string>

#include "server/status_report.hpp"

namespace framejet {

/// The body of /metrics. It keeps no state, so a removed source's series disappear.
std::string metrics_text(const StatusReport& report);

}  // namespace framejet
