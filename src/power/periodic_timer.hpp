#pragma once

#include <functional>
#include <thread>

#include "base/log.hpp"
#include "base/timing/sleep.hpp"

namespace framejet {

/// Calls `tick` after every `period` until the returned thread is destroyed. Exceptions are logged.
inline std::jthread call_periodically(std::chrono::milliseconds period,
                                      std::function<void()> tick) {
  return std::jthread([period, tick = std::move(tick)](const std::stop_token& stop) {
    while (true) {
      sleep_until(Instant::clock::now() + period, stop);
      if (stop.stop_requested()) {
        return;
      }
      try {
        tick();
      } catch (const std::exception& error) {
        log::error("{}", error.what());
      }
    }
  });
}

}  // namespace framejet
