#include "power/governor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace framejet {
namespace {

/// One step of `seconds` of a low-pass filter whose time constant is `lag_seconds`.
void low_pass(double& value, double target, double seconds, double lag_seconds) {
  value -= (target - value) * std::expm1(-seconds / lag_seconds);
}

std::int64_t offered_frames(const SourceSummary& source) {
  return source.frames + source.dropped_frames + source.skipped_frames;
}

}  // namespace

double Governor::SourceRates::skippable_fps() const { return std::max(offered_fps - kMinFps, 0.0); }

std::vector<double> Governor::step(double seconds, const Reading& reading,
                                   std::span<const SourceStatus> sources) {
  measure_rates(seconds, sources);
  double level = 1;
  if (limits_.watts) {
    level = std::min(level, reading.watts ? level_for_power(seconds, *reading.watts) : level_);
  }
  if (limits_.celsius) {
    level = std::min(level, reading.celsius ? level_for_heat(seconds, *reading.celsius) : level_);
  }
  level_ = std::max(level, 0.0);
  return keep_ratios(sources);
}

void Governor::measure_rates(double seconds, std::span<const SourceStatus> sources) {
  std::map<std::string, SourceRates> all_rates;
  skippable_fps_ = dropped_fps_ = 0;
  for (const SourceStatus& source : sources) {
    if (!source.is_live) {
      continue;
    }
    const SourceSummary& now = source.summary;
    SourceRates& rates = all_rates[now.name];
    // Start afresh if the frame count fell: a new source has taken over the name.
    if (const auto known = rates_.find(now.name);
        known != rates_.end() && offered_frames(now) >= offered_frames(known->second.counted)) {
      rates = known->second;
      const double offered = (offered_frames(now) - offered_frames(rates.counted)) / seconds;
      const double dropped = (now.dropped_frames - rates.counted.dropped_frames) / seconds;
      // Average over up to 10 s: a step sees few frames, and jitter here would reach the power.
      rates.window_seconds = std::min(rates.window_seconds + seconds, 10.0);
      rates.offered_fps += (offered - rates.offered_fps) * seconds / rates.window_seconds;
      low_pass(rates.dropped_fps, dropped, seconds, /*lag_seconds=*/2);
    }
    rates.counted = now;
    skippable_fps_ += rates.skippable_fps();
    dropped_fps_ += rates.dropped_fps;
  }
  rates_ = std::move(all_rates);
}

/// An integral controller, since power follows the level (the fraction of frames kept) within 2 s.
/// Watts per frame are unknown, but 10% fewer frames seldom save over 10% of the power, so a gain
/// proportional to the level suits both a Jetson and a server.
double Governor::level_for_power(double seconds, double watts) {
  constexpr double kGainPerSecond = 0.5;
  constexpr double kMinProportion = 0.1;  // Lets a level of 0 rise again.
  const double error = (*limits_.watts - watts) / std::max(*limits_.watts, watts);
  adapt_gain(seconds, error);

  // Skipping frames that would be dropped anyway saves no power, so lower the level faster.
  const double dropped_anyway = error < 0 && skippable_fps_ > 0 ? dropped_fps_ / skippable_fps_ : 0;
  const double fall = std::min(dropped_anyway, level_) * kGainPerSecond / 2;
  return level_ +
         seconds * (kGainPerSecond * gain_factor_ * error * (level_ + kMinProportion) - fall);
}

/// The power oscillates about the limit if the gain is too high for the hardware or its sensor.
/// Each oscillation halves the gain, and an error that keeps its sign restores it.
void Governor::adapt_gain(double seconds, double error) {
  constexpr double kSwing = 0.02;
  constexpr double kLongSeconds = 8;
  low_pass(power_error_, error, seconds, /*lag_seconds=*/1);
  if (std::abs(power_error_) < kSwing) {
    return;
  }
  const bool is_over = power_error_ < 0;
  if (std::exchange(was_over_, is_over) != is_over) {
    const bool is_swing = level_ < 1 && seconds_on_side_ < kLongSeconds;
    gain_factor_ = is_swing ? std::max(gain_factor_ / 2, 0.05) : gain_factor_;
    seconds_on_side_ = 0;
  }
  seconds_on_side_ += seconds;
  if (seconds_on_side_ > kLongSeconds) {
    low_pass(gain_factor_, 1, seconds, /*lag_seconds=*/10);
  }
}

/// A proportional controller around a slow average of the level, since temperature lags by minutes
/// and integral control would oscillate. Averaging the level really applied prevents windup while
/// the power limit or the range of 0 to 1 clamps it.
double Governor::level_for_heat(double seconds, double celsius) {
  constexpr double kLevelPerDegree = 0.08;
  smooth_celsius_ = smooth_celsius_.value_or(celsius);
  low_pass(*smooth_celsius_, celsius, seconds, /*lag_seconds=*/5);  // NVML gives whole degrees.
  low_pass(mean_level_, level_, seconds, /*lag_seconds=*/100);
  return mean_level_ + kLevelPerDegree * (*limits_.celsius - *smooth_celsius_);
}

std::vector<double> Governor::keep_ratios(std::span<const SourceStatus> sources) const {
  std::map<int, double> skippable_by_priority;
  for (const SourceStatus& source : sources) {
    if (source.is_live) {
      skippable_by_priority[source.priority] += rates_.at(source.summary.name).skippable_fps();
    }
  }
  std::map<int, double> cut_by_priority;
  double to_skip = (1 - level_) * skippable_fps_;
  for (const auto& [priority, skippable] : skippable_by_priority) {
    cut_by_priority[priority] = skippable > 0 ? std::clamp(to_skip / skippable, 0.0, 1.0) : 0;
    to_skip -= skippable;
  }

  std::vector<double> ratios(sources.size(), 1);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const auto rates = rates_.find(sources[i].summary.name);
    if (rates != rates_.end() && rates->second.skippable_fps() > 0) {
      ratios[i] -= cut_by_priority.at(sources[i].priority) * rates->second.skippable_fps() /
                   rates->second.offered_fps;
    }
  }
  return ratios;
}

}  // namespace framejet
