#include "power/governor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace framejet {
namespace {

/// Moves `value` towards `target`, as a lag of `lag_seconds` would in `seconds`.
void approach(double& value, double target, double seconds, double lag_seconds) {
  value -= (target - value) * std::expm1(-seconds / lag_seconds);
}

std::int64_t offered_frames(const SourceSummary& source) {
  return source.frames + source.dropped_frames + source.skipped_frames;
}

}  // namespace

double Governor::Flow::spare_fps() const { return std::max(offered_fps - kMinFps, 0.0); }

std::vector<double> Governor::step(double seconds, const Reading& reading,
                                   std::span<const SourceStatus> sources) {
  measure_flows(seconds, sources);
  double level = 1;
  if (limits_.watts) {
    level = std::min(level, reading.watts ? level_for_power(seconds, *reading.watts) : level_);
  }
  if (limits_.celsius) {
    level = std::min(level, reading.celsius ? level_for_heat(seconds, *reading.celsius) : level_);
  }
  level_ = std::max(level, 0.0);
  return share_out(sources);
}

void Governor::measure_flows(double seconds, std::span<const SourceStatus> sources) {
  std::map<std::string, Flow> flows;
  spare_fps_ = dropped_fps_ = 0;
  for (const SourceStatus& source : sources) {
    if (!source.is_live) {
      continue;
    }
    const SourceSummary& now = source.summary;
    Flow& flow = flows[now.name];
    // Counts that have fallen are those of another source, which has taken the name.
    if (const auto known = flows_.find(now.name);
        known != flows_.end() && offered_frames(now) >= offered_frames(known->second.counted)) {
      flow = known->second;
      const double offered = (offered_frames(now) - offered_frames(flow.counted)) / seconds;
      const double dropped = (now.dropped_frames - flow.counted.dropped_frames) / seconds;
      // A tick holds only a few frames, and a jitter in the rate would become one in the power.
      flow.mean_seconds = std::min(flow.mean_seconds + seconds, 10.0);
      flow.offered_fps += (offered - flow.offered_fps) * seconds / flow.mean_seconds;
      approach(flow.dropped_fps, dropped, seconds, /*lag_seconds=*/2);
    }
    flow.counted = now;
    spare_fps_ += flow.spare_fps();
    dropped_fps_ += flow.dropped_fps;
  }
  flows_ = std::move(flows);
}

/// Power follows the level within a second or two, so the error is simply added up. Nobody knows
/// the watts that a frame costs. But a tenth fewer frames seldom saves more than a tenth of the
/// power, so steps in proportion to the level suit a Jetson and a server alike.
double Governor::level_for_power(double seconds, double watts) {
  constexpr double kGainPerSecond = 0.5;
  constexpr double kMinProportion = 0.1;  // Lets the level leave 0.
  const double error = (*limits_.watts - watts) / std::max(*limits_.watts, watts);
  adapt_boldness(seconds, error);

  // Skipping the frames that the stages drop anyway saves nothing, so it gets past those quickly.
  const double in_vain = error < 0 && spare_fps_ > 0 ? dropped_fps_ / spare_fps_ : 0;
  const double fall = std::min(in_vain, level_) * kGainPerSecond / 2;
  return level_ + seconds * (kGainPerSecond * boldness_ * error * (level_ + kMinProportion) - fall);
}

/// Where fewer frames do save more, or the reading is slow or noisy, the power swings about the
/// limit. Each swing halves the steps. An error that stays on one side restores them.
void Governor::adapt_boldness(double seconds, double error) {
  constexpr double kSwing = 0.02;
  constexpr double kLongSeconds = 8;
  approach(power_error_, error, seconds, /*lag_seconds=*/1);
  if (std::abs(power_error_) < kSwing) {
    return;
  }
  const bool is_over = power_error_ < 0;
  if (std::exchange(was_over_, is_over) != is_over) {
    const bool is_swing = level_ < 1 && seconds_on_side_ < kLongSeconds;
    boldness_ = is_swing ? std::max(boldness_ / 2, 0.05) : boldness_;
    seconds_on_side_ = 0;
  }
  seconds_on_side_ += seconds;
  if (seconds_on_side_ > kLongSeconds) {
    approach(boldness_, 1, seconds, /*lag_seconds=*/10);
  }
}

/// Heat lags by minutes, and adding up its error alone would swing for ever. So the level answers
/// the temperature at once, around the level that has been usual of late. That one follows what was
/// really let through, and so cannot wind up while power or the end of the range holds the level.
double Governor::level_for_heat(double seconds, double celsius) {
  constexpr double kLevelPerDegree = 0.08;
  smooth_celsius_ = smooth_celsius_.value_or(celsius);
  approach(*smooth_celsius_, celsius, seconds, /*lag_seconds=*/5);  // NVML gives whole degrees.
  approach(usual_level_, level_, seconds, /*lag_seconds=*/100);
  return usual_level_ + kLevelPerDegree * (*limits_.celsius - *smooth_celsius_);
}

std::vector<double> Governor::share_out(std::span<const SourceStatus> sources) const {
  std::map<int, double> spare_by_priority;
  for (const SourceStatus& source : sources) {
    if (source.is_live) {
      spare_by_priority[source.priority] += flows_.at(source.summary.name).spare_fps();
    }
  }
  std::map<int, double> cut_by_priority;
  double to_skip = (1 - level_) * spare_fps_;
  for (const auto& [priority, spare] : spare_by_priority) {
    cut_by_priority[priority] = spare > 0 ? std::clamp(to_skip / spare, 0.0, 1.0) : 0;
    to_skip -= spare;
  }

  std::vector<double> shares(sources.size(), 1);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const auto flow = flows_.find(sources[i].summary.name);
    if (flow != flows_.end() && flow->second.spare_fps() > 0) {
      shares[i] -= cut_by_priority.at(sources[i].priority) * flow->second.spare_fps() /
                   flow->second.offered_fps;
    }
  }
  return shares;
}

}  // namespace framejet
