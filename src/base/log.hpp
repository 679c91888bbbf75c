#pragma once

#include <fmt/core.h>

#include <string_view>

#include "framejet/log.hpp"

namespace framejet::log {

/// Writes one line to standard error, with control characters escaped.
void write(LogLevel level, std::string_view message);

/// Makes logging drop lines while the reader of standard error is stalled, so that it cannot block
/// a camera or a shutdown. The number of dropped lines is logged afterwards.
void stop_waiting_for_reader();

/// True if standard error can show a status line and the log level includes info.
bool shows_status();
/// Shows `text` as the terminal's last line, below the log. An empty text removes the line.
void set_status(std::string_view text);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(LogLevel::kDebug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(LogLevel::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(LogLevel::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(LogLevel::kError, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace framejet::log
