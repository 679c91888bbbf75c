#pragma once

#include <atomic>

#include "power/governor.hpp"
#include "power/power_meter.hpp"
#include "server/run_handle.hpp"

namespace framejet {

/// Holds a run within its limits for as long as it lives: it joins a Governor to the sensors, the
/// sources and the log.
class Throttle {
 public:
  Throttle(const PowerLimits& limits, const PowerMeter& meter, RunHandle& run);

  /// The Governor's. Any thread may ask.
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
  PeriodicTimer timer_;
};

/// Throws a DeviceError if a limit has no sensor, since it could not be kept. `why_none` is from
/// FoundSensors.
void check_sensors_for(const PowerLimits& limits, const PowerMeter& meter,
                       const std::string& why_none);

}  // namespace framejet
