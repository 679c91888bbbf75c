#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/status.hpp"

namespace framejet {

/// Decides how many frames of each live source may reach the stages, to keep within limits on power
/// and heat. It has no clock, thread or sensor of its own.
///
/// It steers one number, the level: the share that it lets through of all the frames that it could
/// skip. Each limit proposes a level, and the lower one wins.
class Governor {
 public:
  /// Every camera keeps this much, so that none goes blind.
  static constexpr double kMinFps = 1;

  struct Reading {
    std::optional<double> watts;
    std::optional<double> celsius;
  };

  explicit Governor(const PowerLimits& limits) : limits_(limits) {}

  /// To be called a few times a second, with the time since the last call. Returns a share for each
  /// of `sources`. While a limit has no reading, the level does not rise.
  std::vector<double> step(double seconds, const Reading& reading,
                           std::span<const SourceStatus> sources);

  double level() const { return level_; }

 private:
  /// One live source's frames, smoothed.
  struct SourceRates {
    SourceSummary counted;
    double window_seconds = 0;  ///< How far back `offered_fps` reaches.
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
  double skippable_fps_ = 0;  ///< These two are of all flows.
  double dropped_fps_ = 0;
  double level_ = 1;

  double gain_factor_ = 1;  ///< Scales the steps that power causes.
  double power_error_ = 0;  ///< Smoothed, as a share of the limit.
  bool was_over_ = false;   ///< The side of the limit on which that error last was large.
  double seconds_on_side_ = 0;

  std::optional<double> smooth_celsius_;
  double mean_level_ = 1;
};

}  // namespace framejet
