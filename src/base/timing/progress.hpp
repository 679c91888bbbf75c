#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace framejet {

/// Shows a progress bar on the terminal's last line while it exists. Silent without a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::string title) : title_(std::move(title)) {}
  ~ProgressBar();

  /// Redraws at most ten times a second. Without a `fraction`, shows only the text. Thread-safe.
  void update(std::optional<double> fraction, std::string_view detail);

 private:
  std::string title_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace framejet
