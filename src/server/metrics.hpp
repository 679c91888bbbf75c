#pragma once

#include <string>

#include "server/status_report.hpp"

namespace framejet {

/// In Prometheus's text format. Nothing is kept between calls, so series go with their source.
std::string metrics_text(const StatusReport& report);

}  // namespace framejet
