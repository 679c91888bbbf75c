#pragma once

#include <atomic>

#include "power/governor.hpp"
#include "power/power_meter.hpp"
#include "server/run_handle.hpp"

namespace framejet {

/// Keeps a run within its power and temperature limits by skipping frames of live sources, as a
/// Governor decides from sensor readings four times a second.
class Throttle {
 public:
  Throttle(const PowerLimits& limits, const PowerMeter& meter, RunHandle& run);

  /// 1 if no frames are skipped, down to 0 when no more can be. Thread-safe.
  double level() const { return level_; }

 private:
  enum class State { kWithinLimits, kSkipping, kSaturated, kNoReading };

  void tick();
  void report(State state, double seconds, const Governor::Reading& reading);

  PowerLimits limits_;
  const PowerMeter& meter_;
  RunHandle& run_;
  Governor governor_;
  std::atomic<double> level_ = 1;
  Stopwatch since_tick_;
  State state_ = State::kWithinLimits;
  State reported_ = State::kWithinLimits;
  double seconds_in_state_ = 0;
  std::jthread timer_;
};

/// Throws a DeviceError if a limit has no sensor, giving `why_none` as the reason.
void check_sensors_for(const PowerLimits& limits, const PowerMeter& meter,
                       const std::string& why_none);

}  // namespace framejet
