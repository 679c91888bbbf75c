#include "power/periodic_timer.hpp"

#include <condition_variable>
#include <mutex>

#include "base/log.hpp"

namespace framejet {

PeriodicTimer::PeriodicTimer(std::chrono::milliseconds period, std::function<void()> tick)
    : thread_([period, tick = std::move(tick)](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any sleep;
        std::unique_lock lock(mutex);
        while (!sleep.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
          try {
            tick();
          } catch (const std::exception& error) {
            log::error("{}", error.what());
          }
        }
      }) {}

}  // namespace framejet
