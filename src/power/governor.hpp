#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"

namespace framejet {

/// A feedback controller that skips frames of live sources to stay within power and temperature
/// limits. It has no clock, thread or sensor: Throttle supplies those.
///
/// Its output is the level: the fraction of the skippable frames that it keeps. Each limit proposes
/// a level, and the lower one wins.
class Governor {
 public:
  /// No camera is slowed below this frame rate.
  static constexpr double kMinFps = 1;

  struct Reading {
    std::optional<double> watts;
    std::optional<double> celsius;
  };

  explicit Governor(const PowerLimits& limits) : limits_(limits) {}

  /// Call it a few times a second, with the time since the last call. Returns the fraction of
  /// frames to keep for each source. The level never rises while a limit has no reading.
  std::vector<double> step(double seconds, const Reading& reading,
                           std::span<const SourceStatus> sources);

  double level() const { return level_; }

 private:
  struct SourceRates {
    SourceSummary counted;
    double window_seconds = 0;  ///< The averaging window of `offered_fps`.
    double offered_fps = 0;
    double dropped_fps = 0;

    double skippable_fps() const;
  };

  void measure_rates(double seconds, std::span<const SourceStatus> sources);
  double level_for_power(double seconds, double watts);
  void adapt_gain(double seconds, double error);
  double level_for_heat(double seconds, double celsius);
  std::vector<double> keep_ratios(std::span<const SourceStatus> sources) const;

  PowerLimits limits_;
  std::map<std::string, SourceRates> rates_;
  double skippable_fps_ = 0;  ///< This and `dropped_fps_` are sums over all sources.
  double dropped_fps_ = 0;
  double level_ = 1;

  double gain_factor_ = 1;      ///< Adaptive factor on the power controller's gain.
  double power_error_ = 0;      ///< Smoothed, as a fraction of the limit.
  bool was_over_ = false;       ///< Whether power was over the limit when last 2% or more off it.
  double seconds_on_side_ = 0;  ///< Since `was_over_` last changed.

  std::optional<double> smooth_celsius_;
  double mean_level_ = 1;
};

}  // namespace framejet
