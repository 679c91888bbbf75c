#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace framejet {

/// Calls `tick` on its own thread after every `period`, until destroyed. Exceptions are logged.
class PeriodicTimer {
 public:
  PeriodicTimer(std::chrono::milliseconds period, std::function<void()> tick);

 private:
  std::jthread thread_;
};

}  // namespace framejet
