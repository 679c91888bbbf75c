#pragma once

#include <functional>
#include <optional>
#include <string>

namespace framejet::cuda {

enum class Quantity {
  kWatts,
  kJoules,  ///< Since some time in the past.
  kCelsius,
  kLoad,  ///< These two are shares of the time, from 0 to 1.
  kDecoderLoad,
  kUsedBytes,
  kTotalBytes,
};

/// What a GPU or a Jetson's module tells about itself. Nothing here changes any of its settings.
struct Sensor {
  std::string device;
  /// Empty for what it cannot tell, now or ever. Any thread may call it.
  std::function<std::optional<double>(Quantity)> read;
};

}  // namespace framejet::cuda
