// The governor on a simulated clock, against models of hardware.

#include "power/governor.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <random>

namespace framejet::test {
namespace {

constexpr double kTickSeconds = 0.25;

struct Plant {
  const char* name = "";
  double idle_watts = 0;  ///< With all cameras decoding, which skipping does not stop.
  double full_watts = 0;
  double curve = 1;  ///< Above 1, clocks and voltage rise with the load.
  double lag_seconds = 0.1;
  double averaged_seconds = 1;
  double noise = 0.01;     ///< The standard deviation of a reading, relative to it.
  double capacity = 1;     ///< The fraction of all frames that the stages can process.
  double dear_weight = 1;  ///< The cost of a priority 0 frame, relative to the others.

  double die_degrees_per_watt = 0;  ///< Follows the power within two seconds.
  double sink_degrees_per_watt = 0;
  double sink_lag_seconds = 60;
  double room_celsius = 25;
};

void PrintTo(const Plant& plant, std::ostream* out) { *out << plant.name; }

struct Trace {
  std::vector<double> watts;
  std::vector<double> celsius;
  std::vector<double> levels;
};

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double span_of(const std::vector<double>& values) {
  return std::ranges::max(values) - std::ranges::min(values);
}

/// Eight cameras of 30 fps: two of priority 0, and six of priority 1.
class Simulation {
 public:
  Simulation(const Plant& hardware, const PowerLimits& limits)
      : plant(hardware), governor(limits), watts_(plant.idle_watts) {
    sink_ = plant.sink_degrees_per_watt * watts_;
    for (int i = 0; i < 8; ++i) {
      sources.push_back({.summary = {std::to_string(i)}, .is_live = true, .priority = i > 1});
    }
  }

  Trace run(double seconds) {
    Trace trace;
    for (int tick = 0; tick < seconds / kTickSeconds; ++tick) {
      const double wanted =
          plant.idle_watts + (plant.full_watts - plant.idle_watts) * std::pow(work(), plant.curve);
      follow(watts_, wanted, plant.lag_seconds);
      follow(die_, plant.die_degrees_per_watt * watts_, 2);
      follow(sink_, plant.sink_degrees_per_watt * watts_, plant.sink_lag_seconds);
      trace.watts.push_back(watts_);
      trace.celsius.push_back(plant.room_celsius + die_ + sink_);

      const Governor::Reading reading{read_watts(), std::round(trace.celsius.back())};
      shares = governor.step(kTickSeconds, has_sensors ? reading : Governor::Reading{}, sources);
      trace.levels.push_back(governor.level());
    }
    return trace;
  }

  Plant plant;
  Governor governor;
  std::vector<SourceStatus> sources;
  std::vector<double> shares;
  bool has_sensors = true;

 private:
  static void follow(double& value, double target, double lag_seconds) {
    value += (target - value) * (1 - std::exp(-kTickSeconds / lag_seconds));
  }

  /// Simulates one tick's frames. Returns their cost as a fraction of full load.
  double work() {
    shares.resize(sources.size(), 1);
    const double served = std::min(1.0, plant.capacity / mean_of(shares));
    const auto whole = [&](double share) {
      return std::floor(30 * kTickSeconds * share + std::uniform_real_distribution()(random_));
    };
    double cost = 0;
    double most = 0;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const double weight = sources[i].priority == 0 ? plant.dear_weight : 1;
      cost += weight * shares[i] * served;
      most += weight * plant.capacity;
      SourceSummary& counts = sources[i].summary;
      const double offered = whole(1);
      const double passed = std::min(whole(shares[i]), offered);
      const double dropped = std::min(whole(shares[i] * (1 - served)), passed);
      counts.frames += passed - dropped;
      counts.dropped_frames += dropped;
      counts.skipped_frames += offered - passed;
    }
    return cost / most;
  }

  double read_watts() {
    window_.push_back(watts_);
    if (std::ssize(window_) > plant.averaged_seconds / kTickSeconds) {
      window_.pop_front();
    }
    return mean_of({window_.begin(), window_.end()}) *
           (1 + plant.noise * std::normal_distribution()(random_));
  }

  double watts_;
  double die_ = 0;
  double sink_ = 0;
  std::deque<double> window_;
  std::mt19937 random_{7};
};

constexpr Plant kServer{"server", 200, 450};

class GovernedPower : public testing::TestWithParam<Plant> {
 protected:
  static double budget(double share) {
    return std::lerp(GetParam().idle_watts, GetParam().full_watts, share);
  }
};

INSTANTIATE_TEST_SUITE_P(
    Plants, GovernedPower,
    testing::Values(
        kServer, Plant{"mostly_decoding", 200, 250}, Plant{"steep", 70, 700, 2},
        Plant{"flat", 120, 400, 0.5},
        Plant{.name = "jetson",
              .idle_watts = 5,
              .full_watts = 25,
              .averaged_seconds = 0.25,
              .noise = 0.05},
        Plant{.name = "slow",
              .idle_watts = 30,
              .full_watts = 300,
              .lag_seconds = 3,
              .averaged_seconds = 2},
        Plant{.name = "overloaded", .idle_watts = 200, .full_watts = 600, .capacity = 0.3},
        Plant{.name = "dear_low_priority", .idle_watts = 20, .full_watts = 300, .dear_weight = 20}),
    testing::PrintToStringParamName());

TEST_P(GovernedPower, SettlesAtTheLimitAndStaysThere) {
  for (const double share : {0.25, 0.5, 0.8}) {
    SCOPED_TRACE(share);
    const double limit = budget(share);
    Simulation simulation(GetParam(), {.watts = limit});
    simulation.run(15);
    EXPECT_NEAR(mean_of(simulation.run(10).watts), limit, 0.1 * limit);
    simulation.run(60);
    const Trace settled = simulation.run(600);
    EXPECT_NEAR(mean_of(settled.watts), limit, 0.01 * limit);
    // The power varies no more than the sensor's noise explains.
    EXPECT_LT(span_of(settled.watts), (0.04 + 2 * GetParam().noise) * limit);
  }
}

TEST_P(GovernedPower, AnswersASuddenRiseAfterALongCalm) {
  const double limit = budget(0.5);
  Simulation simulation(GetParam(), {.watts = limit});
  simulation.run(300);
  simulation.plant.full_watts = budget(2);  // A crowd, for a cascade's later stages.
  simulation.run(20);
  EXPECT_NEAR(mean_of(simulation.run(10).watts), limit, 0.1 * limit);
}

TEST_P(GovernedPower, RecoversWithoutFallingBack) {
  const double limit = budget(0.5);
  Simulation simulation(GetParam(), {.watts = limit});
  simulation.run(120);
  simulation.plant.full_watts = budget(0.2);  // The street has emptied.
  simulation.run(5);
  const Trace recovery = simulation.run(120);
  EXPECT_TRUE(std::ranges::is_sorted(recovery.levels));
  EXPECT_THAT(simulation.shares, testing::Each(1.0));
}

class GovernedHeat : public testing::TestWithParam<Plant> {};

constexpr Plant heated(const char* name, double die, double sink, double lag_seconds) {
  return {.name = name,
          .idle_watts = 100,
          .full_watts = 400,
          .die_degrees_per_watt = die,
          .sink_degrees_per_watt = sink,
          .sink_lag_seconds = lag_seconds};
}

INSTANTIATE_TEST_SUITE_P(Plants, GovernedHeat,
                         testing::Values(heated("water", 0.05, 0.01, 10),
                                         heated("fan", 0.04, 0.1, 40),
                                         heated("small_fan", 0.02, 0.2, 120),
                                         heated("sealed_box", 0.01, 0.2, 600),
                                         heated("large_sink", 0.01, 0.05, 300)),
                         testing::PrintToStringParamName());

TEST_P(GovernedHeat, SettlesAtTheLimitAndRecovers) {
  const Plant& plant = GetParam();
  const double limit = std::round(plant.room_celsius +
                                  250 * (plant.die_degrees_per_watt + plant.sink_degrees_per_watt));
  Simulation simulation(plant, {.celsius = limit});
  EXPECT_LT(std::ranges::max(simulation.run(1800).celsius), limit + 8);
  const Trace settled = simulation.run(1200);
  EXPECT_NEAR(mean_of(settled.celsius), limit, 0.5);
  EXPECT_LT(span_of(settled.celsius), 1);
  EXPECT_LT(span_of(settled.levels), 0.1);

  simulation.plant.room_celsius -= 40;
  EXPECT_TRUE(std::ranges::is_sorted(simulation.run(600).levels));
  EXPECT_EQ(simulation.governor.level(), 1);
}

TEST(Governor, KeepsTheStricterOfTwoLimits) {
  const Plant plant = heated("fan", 0.04, 0.1, 40);  // 60 degrees at 250 W.
  for (const double watts : {200, 300}) {
    Simulation simulation(plant, {.watts = watts, .celsius = 60});
    simulation.run(1200);
    EXPECT_NEAR(mean_of(simulation.run(600).watts), std::min(watts, 250.0), 5);
  }
}

TEST(Governor, SkipsNothingWithinTheLimits) {
  Simulation simulation(heated("fan", 0.04, 0.1, 40), {.watts = 440, .celsius = 83});
  EXPECT_THAT(simulation.run(600).levels, testing::Each(1.0));
}

TEST(Governor, SlowsTheLowestPriorityFirstAndNoCameraToNothing) {
  const auto shares_at = [](double watts) {
    Simulation simulation(kServer, {.watts = watts});
    simulation.run(120);
    return std::pair(simulation.shares.front(), simulation.shares.back());
  };
  const auto about = [](double share) { return testing::DoubleNear(share, 0.05); };
  const auto least = testing::DoubleNear(1.0 / 30, 0.002);
  EXPECT_THAT(shares_at(419), testing::Pair(about(0.5), 1.0));
  EXPECT_THAT(shares_at(296), testing::Pair(least, about(0.5)));
  EXPECT_THAT(shares_at(100), testing::Pair(least, least));
}

TEST(Governor, DoesNotWindUpUnderALimitThatItCannotKeep) {
  Simulation simulation(kServer, {.watts = 150});
  EXPECT_EQ(simulation.run(600).levels.back(), 0);
  simulation.plant = {"", 20, 100};
  EXPECT_EQ(simulation.run(20).levels.back(), 1);
}

TEST(Governor, HoldsItsLevelWithoutAReading) {
  Simulation simulation(kServer, {.watts = 300});
  const double level = simulation.run(60).levels.back();
  simulation.has_sensors = false;
  EXPECT_THAT(simulation.run(60).levels, testing::Each(level));
}

TEST(Governor, LeavesFilesAloneAndFollowsSourcesThatComeAndGo) {
  Simulation simulation(kServer, {.watts = 300});
  simulation.sources[0].is_live = false;
  simulation.run(60);
  EXPECT_EQ(simulation.shares[0], 1);

  simulation.sources.pop_back();
  simulation.sources.back().summary = {simulation.sources.back().summary.name};
  simulation.run(30);
  EXPECT_NEAR(mean_of(simulation.run(30).watts), 300, 3);
  EXPECT_NEAR(simulation.shares.back(), simulation.shares[2], 0.02);
}

}  // namespace
}  // namespace framejet::test
