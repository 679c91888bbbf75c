#pragma once

#include <string_view>

#include "framejet/log.hpp"

namespace framejet {

/// Writes one line to the library's log: above any progress bar, with control characters escaped.
void log_message(LogLevel level, std::string_view text);

/// Receives each log line instead of standard error. Calls come from any thread, but never two at
/// once. The handler must not log.
using LogHandler = void (*)(LogLevel level, std::string_view text);
/// A null handler sends the log to standard error again.
void set_log_handler(LogHandler handler);

}  // namespace framejet
