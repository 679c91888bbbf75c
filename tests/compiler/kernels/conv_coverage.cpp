#include "conv_coverage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/autotune/candidates.hpp"

namespace framejet::test {
namespace {

std::string math_of(const ConvProblem& problem) {
  return problem.is_split ? "split tf32" : std::string(to_string(problem.precision));
}

std::string storing_of(const ConvProblem& problem, int channels, bool fetches_residual) {
  return fmt::format("{} sums in runs of {} by {} bytes, fetching {}",
                     problem.precision == Precision::kInt8 ? "int" : "float", problem.run(channels),
                     problem.output_bytes, fetches_residual ? problem.residual_bytes : 0);
}

std::vector<std::string> traits_of(const ConvChoices& choices, const ConvTiling& tiling) {
  const ConvProblem& problem = choices.problem();
  const bool is_patch = tiling.kernel == ConvTiling::Kernel::kPatch;
  const char* kernel = is_patch ? "patch" : "gemm";
  if (const ConvProblem* next = choices.second_problem()) {
    return {fmt::format("{} pair of {}: split {}", kernel, tiling.tiles_n, tiling.warps_k > 1),
            "mma pair " + storing_of(*next, 16, false)};
  }
  const bool refills = !is_patch && tiling.iters > tiling.stage_iters * (tiling.stages - 1);
  return {fmt::format("{} {}x{}x{} of {}x{}", kernel, tiling.warps_m, tiling.warps_n,
                      tiling.warps_k, tiling.tiles_m, tiling.tiles_n),
          fmt::format("{} of {}x{}", math_of(problem), tiling.tiles_m, tiling.tiles_n),
          fmt::format("{} {}: split {}, loops {}, streams weights {}, refills {}", kernel,
                      math_of(problem), tiling.warps_k > 1, tiling.unrolled_iters < tiling.iters,
                      tiling.ahead < tiling.iters, refills),
          "mma " + storing_of(problem, 16 * tiling.tiles_n, tiling.fetches_residual)};
}

std::vector<std::string> traits_of(const ConvChoices& choices, const HopperTiling& tiling) {
  const ConvProblem& problem = choices.problem();
  const std::string shape =
      fmt::format("{}x{}x{}", tiling.resident_blocks, tiling.consumers, tiling.warpgroups);
  if (const ConvProblem* next = choices.second_problem()) {
    const SecondTiling& second = tiling.second;
    return {fmt::format("pair {} of {}, passes {}", shape, tiling.tiles_m, second.passes > 1),
            fmt::format("pair from {} to {}", math_of(problem), math_of(*next)),
            fmt::format("pair {} from {} channels", math_of(*next), tiling.channels),
            fmt::format("pair {} to {} channels", math_of(*next), second.channels),
            fmt::format("pair: halo {}, keeps weights {}, fetches {}", tiling.has_halo,
                        tiling.keeps_weights, tiling.fetches_residual),
            fmt::format("pair {}: sliced {}, keeps weights {}, twins {}", math_of(*next),
                        tiling.slices > 1, tiling.keeps_weights, tiling.twins),
            "pair " + storing_of(*next, second.channels, second.fetches_residual)};
  }
  return {
      fmt::format("hopper {}x{} of {}x{}", shape, tiling.splits, tiling.tiles_m, tiling.channels),
      fmt::format("hopper {} of {}x{}", math_of(problem), tiling.tiles_m, tiling.channels),
      fmt::format("hopper {}: rows of {}, halo {}, keeps weights {}, stages taps {}",
                  math_of(problem), tiling.row_bytes, tiling.has_halo, tiling.keeps_weights,
                  tiling.stage_taps > 1),
      fmt::format("hopper {}: split {}, consumers {}, halo {}, keeps weights {}", math_of(problem),
                  tiling.splits > 1, tiling.consumers > 1, tiling.has_halo, tiling.keeps_weights),
      fmt::format("hopper {}: starts from {} bytes, split {}, consumers {}", math_of(problem),
                  tiling.starts_from_residual ? problem.residual_bytes : 0, tiling.splits > 1,
                  tiling.consumers > 1),
      fmt::format("hopper {}: twins {}, halo {}", shape, tiling.twins, tiling.has_halo),
      "hopper " + storing_of(problem, tiling.channels, tiling.fetches_residual)};
}

std::vector<std::string> traits_of_any(const ConvChoices& choices, const AnyTiling& any) {
  return std::visit([&](const auto& tiling) { return traits_of(choices, tiling); }, any);
}

constexpr int kLargeBatch = 2048;

}  // namespace

std::vector<Tactic> full_candidates(const Chain& chain, const cuda::GpuInfo& gpu) {
  const CudaOptions options{.tuning = Tuning::kFull, .batches = {1, kLargeBatch}};
  return chain.layers.size() == 1 ? list_candidates(chain.layers[0], options, gpu)
                                  : list_candidates(chain.pair(), options, gpu);
}

Traits offered_traits(std::span<const ChainSpec> specs, const cuda::GpuInfo& gpu) {
  Traits traits;
  for (const ChainSpec& spec : specs) {
    const ConvChoices choices = Chain(spec).choices(gpu);
    for (const AnyTiling& tiling : choices.all()) {
      std::ranges::move(traits_of_any(choices, tiling), std::inserter(traits, traits.end()));
    }
  }
  return traits;
}

Coverage plan_coverage(const cuda::GpuInfo& gpu) {
  Coverage coverage;
  for (const ChainSpec& spec : ragged_specs()) {
    const Chain chain(spec);
    const ConvChoices choices = chain.choices(gpu);
    const std::vector<Tactic> listed = full_candidates(chain, gpu);
    for (const int batch : {1, kLargeBatch}) {
      for (const AnyTiling& tiling : choices.rank(batch, static_cast<int>(listed.size()))) {
        if (std::ranges::count(listed, choices.tactic(tiling).config, &Tactic::config) > 0) {
          const std::vector<std::string> traits = traits_of_any(choices, tiling);
          coverage.traits.insert(traits.begin(), traits.end());
        }
      }
    }
  }

  // Each layer gets a few tilings: first those that add several new traits, then those that add
  // any.
  constexpr std::size_t kFew = 8;
  const std::vector<ChainSpec> specs = random_ragged_specs();
  for (const auto& [wanted, count] : {std::pair(2, specs.size() / 4), std::pair(1, specs.size())}) {
    for (const ChainSpec& spec : std::span(specs).first(count)) {
      const ConvChoices choices = Chain(spec).choices(gpu);
      Trial trial{spec};
      for (const AnyTiling& tiling : choices.all()) {
        const std::vector<std::string> traits = traits_of_any(choices, tiling);
        const auto is_new = [&](const std::string& one) { return !coverage.traits.contains(one); };
        if (trial.tilings.size() < kFew && std::ranges::count_if(traits, is_new) >= wanted) {
          coverage.traits.insert(traits.begin(), traits.end());
          trial.tilings.push_back(tiling);
        }
      }
      if (!trial.tilings.empty()) {
        coverage.trials.push_back(std::move(trial));
      }
    }
  }
  return coverage;
}

}  // namespace framejet::test
