#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.hpp"

namespace framejet {

/// Shows a progress bar on the terminal's last line while it exists. Silent without a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::string title) : title_(std::move(title)) {}
  ~ProgressBar() { log::set_status(""); }

  /// Redraws at most ten times a second. Without a `fraction`, shows only the text. Thread-safe.
  void update(std::optional<double> fraction, std::string_view detail) {
    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (now < next_draw_) {
      return;
    }
    next_draw_ = now + std::chrono::milliseconds(100);

    std::string bar;
    if (fraction) {
      constexpr int kWidth = 24;
      const double done = std::clamp(*fraction, 0.0, 1.0);
      const std::string filled(static_cast<int>(done * kWidth), '#');
      bar = fmt::format("[{:-<{}}] {:3.0f}%  ", filled, kWidth, done * 100);
    }
    log::set_status(fmt::format("{}  {}{}", title_, bar, detail));
  }

 private:
  std::string title_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace framejet
