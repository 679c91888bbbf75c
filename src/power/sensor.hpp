#pragma once

#include <functional>
#include <optional>
#include <string>

namespace framejet::cuda {

enum class Quantity {
  kWatts,
  kJoules,  ///< Cumulative, from an arbitrary origin.
  kCelsius,
  kLoad,  ///< This and kDecoderLoad are the fraction of time busy, from 0 to 1.
  kDecoderLoad,
  kUsedBytes,
  kTotalBytes,
};

/// Read-only access to the telemetry of a GPU or a Jetson module.
struct Sensor {
  std::string device;
  /// Empty if the quantity is unsupported or the read fails. Thread-safe.
  std::function<std::optional<double>(Quantity)> read;
};

}  // namespace framejet::cuda
