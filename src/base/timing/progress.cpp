#include "base/timing/progress.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace framejet {

ProgressBar::~ProgressBar() { log::set_status(""); }

void ProgressBar::update(std::optional<double> fraction, std::string_view detail) {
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

}  // namespace framejet
