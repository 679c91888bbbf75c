#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace framejet {

using Instant = std::chrono::steady_clock::time_point;

inline Instant::duration as_duration(double seconds) {
  return std::chrono::duration_cast<Instant::duration>(std::chrono::duration<double>(seconds));
}

inline void sleep_until(Instant time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, time, [] { return false; });
}

}  // namespace framejet
