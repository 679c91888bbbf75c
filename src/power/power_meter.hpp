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
  std::string why_none;
};

/// On a Jetson, the sensor of the whole module. Elsewhere, one for each GPU, or none if any fails.
FoundSensors find_sensors(const std::set<int>& gpus);

/// Combines the readings of several sensors. Thread-safe.
class PowerMeter {
 public:
  explicit PowerMeter(std::vector<cuda::Sensor> sensors);

  const std::vector<cuda::Sensor>& sensors() const { return sensors_; }
  std::optional<double> watts() const { return total(cuda::Quantity::kWatts); }
  std::optional<double> celsius() const;
  /// Cumulative energy from an arbitrary origin: only differences have meaning.
  std::optional<double> joules();

 private:
  /// Empty unless every sensor has a reading.
  std::optional<double> total(cuda::Quantity quantity) const;
  double integrate_watts();

  std::vector<cuda::Sensor> sensors_;

  // Integrates power over time, for hardware that has no energy counter.
  std::mutex mutex_;
  Stopwatch since_reading_;
  double last_watts_ = 0;
  double joules_ = 0;
  std::jthread timer_;
};

}  // namespace framejet
