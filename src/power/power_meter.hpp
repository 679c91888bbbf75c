#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/timing/stopwatch.hpp"
#include "power/periodic_timer.hpp"
#include "power/sensor.hpp"

namespace framejet {

struct FoundSensors {
  std::vector<cuda::Sensor> sensors;
  std::string why_none;  ///< Empty if there are some.
};

/// A Jetson's module, whatever runs on it; elsewhere all of these GPUs, or none.
FoundSensors find_sensors(const std::set<int>& gpus);

/// Some sensors taken together. Any thread may read it.
class PowerMeter {
 public:
  explicit PowerMeter(std::vector<cuda::Sensor> sensors);

  const std::vector<cuda::Sensor>& sensors() const { return sensors_; }
  std::optional<double> watts() const { return total(cuda::Quantity::kWatts); }
  /// Of the hottest.
  std::optional<double> celsius() const;
  /// Since some time in the past.
  std::optional<double> joules();

 private:
  /// Empty unless every sensor tells its part.
  std::optional<double> total(cuda::Quantity quantity) const;
  double integrate_watts();

  std::vector<cuda::Sensor> sensors_;

  // For hardware that does not count its own energy.
  std::mutex mutex_;
  Stopwatch since_reading_;
  double last_watts_ = 0;
  double joules_ = 0;
  std::optional<PeriodicTimer> timer_;
};

}  // namespace framejet
