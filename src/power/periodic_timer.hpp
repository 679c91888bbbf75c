#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace framejet {

/// Calls `tick` on a thread of its own, after each `period`, for as long as it lives. What `tick`
/// throws is logged.
class PeriodicTimer {
 public:
  PeriodicTimer(std::chrono::milliseconds period, std::function<void()> tick);

 private:
  std::jthread thread_;
};

}  // namespace framejet
