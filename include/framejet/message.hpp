#pragma once

#include <string_view>

#include "framejet/log.hpp"

namespace framejet {

/// Writes one line among the library's own: above a progress bar, with control characters escaped.
void log_message(LogLevel level, std::string_view text);

/// Gets each line in place of standard error, from any thread but one at a time. It must not log.
using LogHandler = void (*)(LogLevel level, std::string_view text);
/// Null brings standard error back.
void set_log_handler(LogHandler handler);

}  // namespace framejet
