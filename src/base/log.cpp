#include "base/log.hpp"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "framejet/message.hpp"

namespace framejet {
namespace {

/// Standard error, which the log and the status line share.
struct Console {
  Console() { logger.set_pattern("%^%l%$: %v"); }

  std::mutex mutex;
  spdlog::logger logger{"framejet", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  std::string status;
  LogHandler handler = nullptr;
  std::atomic<bool> waits_for_reader = true;
  std::int64_t dropped_lines = 0;  ///< Log lines dropped since the last one was written.
};

Console& console() {
  static Console instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(LogLevel level) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::debug, spdlog::level::info,
                                                   spdlog::level::warn, spdlog::level::err};
  return kLevels[static_cast<int>(level)];
}

std::string escape_controls(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code < 0x20 || code == 0x7f) {
      escaped += fmt::format("\\x{:02x}", code);
    } else {
      escaped += character;
    }
  }
  return escaped;
}

bool has_stalled_reader(const Console& out) {
  constexpr int kWaitMs = 200;
  pollfd request{STDERR_FILENO, POLLOUT};
  return !out.waits_for_reader && poll(&request, 1, out.dropped_lines > 0 ? 0 : kWaitMs) == 0;
}

/// Rewrites the status line. Line wrapping is off, so that one erase always clears it.
void draw_status(const std::string& text) {
  std::fprintf(stderr, "\r\x1b[K\x1b[?7l%s\x1b[?7h", text.c_str());
}

}  // namespace

void set_log_level(LogLevel level) { console().logger.set_level(to_spdlog(level)); }

void set_log_handler(LogHandler handler) {
  const std::scoped_lock lock(console().mutex);
  console().handler = handler;
}

void log::write(LogLevel level, std::string_view message) {
  Console& out = console();
  if (!out.logger.should_log(to_spdlog(level))) {
    return;
  }
  const std::scoped_lock lock(out.mutex);
  if (out.handler != nullptr) {
    out.handler(level, escape_controls(message));
    return;
  }
  if (has_stalled_reader(out)) {
    ++out.dropped_lines;
    return;
  }
  if (!out.status.empty()) {
    draw_status("");
  }
  if (const std::int64_t dropped = std::exchange(out.dropped_lines, 0); dropped > 0) {
    out.logger.warn("{} lines of this log were left out while nothing read it", dropped);
  }
  out.logger.log(to_spdlog(level), spdlog::string_view_t(escape_controls(message)));
  if (!out.status.empty()) {
    draw_status(out.status);
  }
}

void log::stop_waiting_for_reader() { console().waits_for_reader = false; }

bool log::shows_status() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && console().logger.should_log(spdlog::level::info) &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void log::set_status(std::string_view text) {
  if (!shows_status()) {
    return;
  }
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  out.status = escape_controls(text);
  draw_status(out.status);
}

void log_message(LogLevel level, std::string_view text) { log::write(level, text); }

}  // namespace framejet
