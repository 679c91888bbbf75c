#pragma once

#include <string_view>

#include "framejet/log.hpp"

namespace framejet {

/// Writes one line among the library's own: above a progress bar, with control characters escaped.
void log_message(LogLevel level, std::string_view text);

}  // namespace framejet
