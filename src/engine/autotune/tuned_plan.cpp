// Chooses between INT8 and FP16. Layers that exchange INT8 tensors must change precision together,
// or conversions would come between them. So each such run of layers is timed both ways, on untuned
// tactics, before the tuner spends time on either.

#include <algorithm>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/prebuilt.hpp"
#include "cuda/code_cache.hpp"
#include "engine/autotune/candidates.hpp"
#include "engine/autotune/int8_runs.hpp"
#include "engine/autotune/tuning_groups.hpp"
#include "engine/cuda/layers.hpp"

namespace framejet {
namespace {

/// Each INT8 region's time in `plan`. Empty if that is neither cached nor allowed to be measured.
std::optional<std::vector<double>> time_runs_ns(const Plan& plan, std::span<const Int8Run> runs,
                                                const CudaOptions& options, bool may_measure,
                                                cuda::Stream& stream) {
  const std::vector<Layer> layers = layers_of(plan);
  std::vector<std::pair<int, int>> steps_and_runs;
  for (int step = 0; step < std::ssize(layers); ++step) {
    for (int run = 0; run < std::ssize(runs); ++run) {
      if (runs[run].names.contains(plan.graph.nodes[plan.steps[step].node].name)) {
        steps_and_runs.emplace_back(step, run);
      }
    }
  }
  std::vector<std::vector<Tactic>> candidates(steps_and_runs.size());
  parallel_for(std::ssize(candidates), [&](std::int64_t i) {
    candidates[i] = list_candidates(layers[steps_and_runs[i].first], options, stream.gpu()->info());
  });
  TuningGroups groups(std::move(candidates), options, stream, [](int) { return true; });
  cuda::DeviceBuffer arena;
  if (!groups.are_timed()) {
    if (options.max_memory_bytes || (!may_measure && !groups.load_cached())) {
      return std::nullopt;
    }
    arena = cuda::DeviceBuffer(stream.gpu(), plan.arena_bytes * options.batches.back());
    fill_with_noise(stream, arena);
  }
  Linker linker(stream, plan, arena.data(), options.batches.back(), INT64_MAX);
  groups.time_all(linker);

  std::vector<double> times_ns(runs.size());
  for (int layer = 0; layer < groups.layer_count(); ++layer) {
    times_ns[steps_and_runs[layer].second] += groups.best_ns(layer, 0);
  }
  return times_ns;
}

/// Options for untuned timing at the largest batch, or at an engine file's if that is larger.
CudaOptions probing(CudaOptions options) {
  int batch = options.batches.back();
  if (options.prebuilt && !options.prebuilt->target.batches.empty()) {
    batch = std::max(batch, options.prebuilt->target.batches.back());
  }
  options.batches = {batch};
  options.tuning = Tuning::kOff;
  options.job_items.reset();
  return options;
}

}  // namespace

Plan tuned_plan(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options) {
  gpu->code_cache().begin(options.prebuilt, gpu->info(), cuda::driver_version() / 1000);
  PlanOptions wanted = plan_options(options);
  const bool may_measure = options.tuning != Tuning::kOff;
  if (options.precision != Precision::kInt8 || !(may_measure || options.reuses_tuning)) {
    return make_plan(std::move(graph), wanted);
  }
  Plan plan = make_plan(graph, wanted);
  const std::vector<Int8Run> runs = find_int8_runs(plan);
  if (runs.empty()) {
    return plan;
  }
  PlanOptions without = wanted;
  for (const Int8Run& run : runs) {
    std::ranges::copy(run.values, std::back_inserter(without.kept_from_int8));
  }
  cuda::Stream stream(gpu);
  const auto int8_ns = time_runs_ns(plan, runs, probing(options), may_measure, stream);
  if (!int8_ns) {
    return plan;
  }
  const auto fp16_ns =
      time_runs_ns(make_plan(graph, without), runs, probing(options), may_measure, stream);

  // FP16 must win clearly: tuning may still shift both times, and INT8 takes less memory.
  constexpr double kClearlyFaster = 0.95;
  for (std::size_t i = 0; i < runs.size() && fp16_ns; ++i) {
    log::debug("{} layers from '{}' take {:.1f} us in INT8 and {:.1f} in FP16",
               runs[i].names.size(), *runs[i].names.begin(), (*int8_ns)[i] / 1000,
               (*fp16_ns)[i] / 1000);
    if ((*fp16_ns)[i] < kClearlyFaster * (*int8_ns)[i]) {
      std::ranges::copy(runs[i].values, std::back_inserter(wanted.kept_from_int8));
    }
  }
  return wanted.kept_from_int8.empty() ? plan : make_plan(std::move(graph), wanted);
}

}  // namespace framejet
