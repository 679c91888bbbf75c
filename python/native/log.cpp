#include "log.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <utility>

#include "framejet/message.hpp"
#include "text.hpp"

namespace framejet::python {
namespace {

/// The levels of Python's `logging`, indexed by LogLevel.
constexpr std::array kPythonLevels = {10, 20, 30, 40};
/// When more log lines than this are queued, the oldest are dropped.
constexpr std::size_t kMaxWaitingLines = 10'000;

struct WaitingLines {
  std::mutex mutex;
  std::deque<std::pair<LogLevel, std::string>> lines;
};

WaitingLines& waiting_lines() {
  // Never destroyed: the library may log while the process ends.
  static auto* const waiting = new WaitingLines;
  return *waiting;
}

void keep_line(LogLevel level, std::string_view text) {
  auto& [mutex, lines] = waiting_lines();
  const std::scoped_lock lock(mutex);
  if (lines.size() == kMaxWaitingLines) {
    lines.pop_front();
  }
  lines.emplace_back(level, text);
}

auto take_lines() {
  auto& [mutex, lines] = waiting_lines();
  const std::scoped_lock lock(mutex);
  return std::exchange(lines, {});
}

nb::module_ python_log() { return nb::module_::import_("framejet.log"); }

/// False while the interpreter shuts down, when `framejet.log` can no longer be imported.
bool can_log() { return Py_IsInitialized() != 0; }

}  // namespace

void forward_log() {
  for (const auto& [level, text] : take_lines()) {
    if (can_log()) {
      python_log().attr("write")(kPythonLevels[static_cast<int>(level)], readable(text));
    }
  }
}

void follow_log_level() {
  if (can_log()) {
    const int min_level = nb::cast<int>(python_log().attr("min_level")());
    const auto level = std::lower_bound(kPythonLevels.begin(), kPythonLevels.end() - 1, min_level);
    set_log_level(static_cast<LogLevel>(level - kPythonLevels.begin()));
  }
}

void bind_log(nb::module_& module) {
  set_log_handler(keep_line);
  module.def("forward_log", &forward_log);
}

}  // namespace framejet::python
