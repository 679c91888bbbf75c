#pragma once

namespace framejet {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

/// The least level that is written to standard error. It starts as kInfo.
void set_log_level(LogLevel level);

}  // namespace framejet
