#include "power/power_meter.hpp"

#include <algorithm>
#include <utility>

#include "framejet/error.hpp"

namespace framejet {

FoundSensors find_sensors(const std::set<int>& gpus) {
  if (cuda::is_jetson()) {
    return {{cuda::open_jetson_sensor()}};
  }
  if (gpus.empty()) {
    return {.why_none = "no stage runs on a GPU, and this is no Jetson"};
  }
  try {
    FoundSensors found;
    std::ranges::transform(gpus, std::back_inserter(found.sensors), cuda::open_nvml_sensor);
    return found;
  } catch (const DeviceError& error) {
    return {.why_none = error.what()};
  }
}

PowerMeter::PowerMeter(std::vector<cuda::Sensor> sensors) : sensors_(std::move(sensors)) {
  if (total(cuda::Quantity::kJoules)) {
    return;
  }
  if (const std::optional<double> first = watts()) {
    last_watts_ = *first;
    timer_ = call_periodically(std::chrono::milliseconds(200), [this] { integrate_watts(); });
  }
}

std::optional<double> PowerMeter::celsius() const {
  std::optional<double> hottest;
  for (const cuda::Sensor& sensor : sensors_) {
    hottest = std::max(hottest, sensor.read(cuda::Quantity::kCelsius));
  }
  return hottest;
}

std::optional<double> PowerMeter::joules() {
  return timer_.joinable() ? integrate_watts() : total(cuda::Quantity::kJoules);
}

std::optional<double> PowerMeter::total(cuda::Quantity quantity) const {
  std::optional<double> sum;
  for (const cuda::Sensor& sensor : sensors_) {
    const std::optional<double> part = sensor.read(quantity);
    if (!part) {
      return std::nullopt;
    }
    sum = sum.value_or(0) + *part;
  }
  return sum;
}

double PowerMeter::integrate_watts() {
  const std::scoped_lock lock(mutex_);
  const double before = std::exchange(last_watts_, watts().value_or(last_watts_));
  joules_ += (before + last_watts_) / 2 * std::exchange(since_reading_, {}).seconds();
  return joules_;
}

}  // namespace framejet
