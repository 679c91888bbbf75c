#pragma once

namespace framejet {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

/// Sets the lowest level that is written to standard error. The default is kInfo.
void set_log_level(LogLevel level);

}  // namespace framejet
