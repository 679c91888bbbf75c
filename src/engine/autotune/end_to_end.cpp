#include "engine/autotune/end_to_end.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/timing/stopwatch.hpp"

namespace framejet {
namespace {

/// The median times of two CUDA graphs. They alternate, because the GPU's clock drifts.
std::array<double, 2> compare_ms(const cuda::CudaGraph& one, const cuda::CudaGraph& other,
                                 cuda::Stream& stream) {
  constexpr int kWarmUps = 2;
  constexpr int kRounds = 7;
  std::vector<cuda::Event> marks;
  marks.reserve(std::size_t{2} * (kWarmUps + kRounds));
  for (int i = 0; i < 2 * (kWarmUps + kRounds); ++i) {
    (i % 2 == 0 ? one : other).replay(stream);
    stream.record(marks.emplace_back(stream.gpu(), cuda::Event::Kind::kTimed));
  }
  std::array<double, 2> medians{};
  for (const int side : {0, 1}) {
    std::array<double, kRounds> times{};
    for (int round = 0; round < kRounds; ++round) {
      const int mark = 2 * (kWarmUps + round) + side;
      times[round] = marks[mark].ms_since(marks[mark - 1]);
    }
    std::ranges::sort(times);
    medians[side] = times[kRounds / 2];
  }
  return medians;
}

}  // namespace

Choices tune_end_to_end(std::span<const Choices> seeds, std::span<const Choices> alternatives,
                        cuda::Stream& stream,
                        const std::function<cuda::CudaGraph(const Choices&)>& capture) {
  constexpr double kMaxSeconds = 3;
  constexpr int kMaxSweeps = 2;
  constexpr double kMinGain = 0.003;

  const Stopwatch stopwatch;
  Choices best = seeds.front();
  cuda::CudaGraph best_graph = capture(best);
  const auto try_choices = [&](const Choices& choices, std::string_view change) {
    if (choices == best || stopwatch.seconds() > kMaxSeconds) {
      return false;
    }
    cuda::CudaGraph trial = capture(choices);
    const auto [old_ms, new_ms] = compare_ms(best_graph, trial, stream);
    log::debug("the network takes {:.1f} us with {}, against {:.1f}", 1000 * new_ms, change,
               1000 * old_ms);
    if (new_ms > (1 - kMinGain) * old_ms) {
      return false;
    }
    best = choices;
    best_graph = std::move(trial);
    return true;
  };

  for (const Choices& seed : seeds) {
    try_choices(seed, "another seed");
  }
  bool has_changed = true;
  for (int sweep = 0; sweep < kMaxSweeps && has_changed; ++sweep) {
    has_changed = false;
    for (std::size_t group = 0; group < best.size(); ++group) {
      for (const Choice& alternative : alternatives[group]) {
        Choices changed = best;
        changed[group] = alternative;
        has_changed |= try_choices(
            changed, fmt::format("tactic {} and start {} in group {}", alternative.tactic,
                                 static_cast<int>(alternative.start), group));
      }
    }
  }
  log::debug("tuned the network end to end in {:.2f} s", stopwatch.seconds());
  return best;
}

}  // namespace framejet
