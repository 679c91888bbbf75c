#pragma once

#include <fmt/core.h>

#include <string_view>

#include "framejet/log.hpp"

namespace framejet::log {

/// Writes one line to standard error. Control characters, as in a file's name, are shown escaped.
void write(LogLevel level, std::string_view message);

/// True if standard error is a terminal that is worth a status line.
bool shows_status();
/// Keeps `text` as the terminal's last line, below all that is logged. An empty text removes it.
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
