#include "pipeline/throttle.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

std::string describe_reading(const Governor::Reading& reading) {
  const std::string watts = reading.watts ? fmt::format("{:.1f} W", *reading.watts) : "";
  const std::string celsius = reading.celsius ? fmt::format("{:.0f} °C", *reading.celsius) : "";
  return watts + (reading.watts && reading.celsius ? " and " : "") + celsius;
}

}  // namespace

Throttle::Throttle(const PowerLimits& limits, const PowerMeter& meter, RunHandle& run)
    : limits_(limits),
      meter_(meter),
      run_(run),
      governor_(limits),
      timer_(call_periodically(std::chrono::milliseconds(250), [this] { tick(); })) {}

void Throttle::tick() {
  // Capped, so that one sensor reading does not stand for a long suspension of the process.
  const double seconds = std::min(std::exchange(since_tick_, {}).seconds(), 1.0);
  const Governor::Reading reading{limits_.watts ? meter_.watts() : std::nullopt,
                                  limits_.celsius ? meter_.celsius() : std::nullopt};
  const std::vector<SourceStatus> sources = run_.status().sources;
  const std::vector<double> keep_ratios = governor_.step(seconds, reading, sources);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].is_live) {
      run_.set_keep_ratio(sources[i].summary.name, keep_ratios[i]);
    }
  }
  level_ = governor_.level();

  const bool lacks_reading =
      (limits_.watts && !reading.watts) || (limits_.celsius && !reading.celsius);
  report(lacks_reading ? State::kNoReading
         : level_ >= 1 ? State::kWithinLimits
         : level_ > 0  ? State::kSkipping
                       : State::kSaturated,
         seconds, reading);
}

void Throttle::report(State state, double seconds, const Governor::Reading& reading) {
  constexpr double kMinSecondsToLog = 5;
  seconds_in_state_ = std::exchange(state_, state) == state ? seconds_in_state_ + seconds : 0;
  if (seconds_in_state_ < kMinSecondsToLog || std::exchange(reported_, state) == state) {
    return;
  }
  const std::string now = describe_reading(reading);
  switch (state) {
    case State::kWithinLimits:
      return log::info("at {}, within the limits: no frames are skipped", now);
    case State::kSkipping:
      return log::info("at {}: skipping frames of live sources to keep within the limits", now);
    case State::kSaturated:
      return log::warning("at {}, over the limit, with no more frames to skip", now);
    case State::kNoReading:
      return log::warning("a sensor does not answer: the rate will not rise until it does");
  }
}

void check_sensors_for(const PowerLimits& limits, const PowerMeter& meter,
                       const std::string& why_none) {
  const auto check = [&](std::optional<double> limit, std::optional<double> reading,
                         std::string_view unit) {
    if (limit && !reading) {
      throw DeviceError("a limit of {} {} needs a sensor: {}", *limit, unit,
                        why_none.empty() ? "this hardware does not report it" : why_none);
    }
  };
  check(limits.watts, meter.watts(), "W");
  check(limits.celsius, meter.celsius(), "°C");
}

}  // namespace framejet
