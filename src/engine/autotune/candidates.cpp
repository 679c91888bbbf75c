#include "engine/autotune/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/timing/stopwatch.hpp"
#include "engine/cuda/layers.hpp"

namespace framejet {
namespace {

/// How many tactics quick tuning tries for the largest batch, the smallest, and each between.
/// Compiling dominates the cost, so the largest (throughput) and smallest (latency) get more.
/// Every batch size then chooses among all these tactics.
struct Budget {
  int largest;
  int smallest;
  int between;
};

template <typename Work>
std::vector<Tactic> list_tactics(const Work& work, Budget quick, const CudaOptions& options,
                                 const cuda::GpuInfo& gpu, double share) {
  // Layers with this share of the time get the whole budget. Tuning smaller ones gains little.
  constexpr double kLargeShare = 0.03;
  const double portion = std::sqrt(std::min(share / kLargeShare, 1.0));
  std::vector<Tactic> tactics;
  for (const int batch : options.batches) {
    const int most = batch == options.batches.back()    ? quick.largest
                     : batch == options.batches.front() ? quick.smallest
                                                        : quick.between;
    const int few = std::max(static_cast<int>(std::ceil(most * portion)), std::min(most, 2));
    const int count = options.tuning == Tuning::kFull ? 4 * most : few;
    const TacticQuery query{gpu, batch, count,
                            options.tuning == Tuning::kOff ? options.job_items : std::nullopt};
    for (Tactic& tactic : count > 0 ? find_tactics(work, query) : std::vector<Tactic>{}) {
      if (std::ranges::count(tactics, tactic.config, &Tactic::config) == 0) {
        tactics.push_back(std::move(tactic));
      }
    }
  }
  return tactics;
}

/// Each layer's `share` for list_candidates: the larger of those at the first and the last batch.
std::vector<double> estimate_shares(std::span<const Layer> layers, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu) {
  std::vector<double> shares(layers.size());
  if (options.tuning != Tuning::kQuick) {
    return shares;
  }
  for (const int batch : std::set{options.batches.front(), options.batches.back()}) {
    std::vector<std::pair<std::string, double>> kernels_and_clocks(layers.size());
    parallel_for(std::ssize(layers), [&](std::int64_t i) {
      const Tactic first = find_tactics(layers[i], {gpu, batch}).front();
      kernels_and_clocks[i] = {
          without_scales(first.config),
          std::max(first.estimated_clocks, streaming_clocks(layers[i], {gpu, batch}))};
    });
    std::map<std::string_view, double> clocks_by_kernel;
    double all_clocks = 0;
    for (const auto& [kernel, clocks] : kernels_and_clocks) {
      clocks_by_kernel[kernel] += clocks;
      all_clocks += clocks;
    }
    for (std::size_t i = 0; i < layers.size(); ++i) {
      shares[i] = std::max(shares[i], clocks_by_kernel[kernels_and_clocks[i].first] / all_clocks);
    }
  }
  return shares;
}

}  // namespace

std::vector<Tactic> list_candidates(const Layer& layer, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu, double share) {
  return list_tactics(layer, options.tuning == Tuning::kOff ? Budget{1, 0, 0} : Budget{8, 2, 1},
                      options, gpu, share);
}

std::vector<Tactic> list_candidates(const LayerPair& pair, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu, double share) {
  // A kernel with a fused norm takes twice as long to compile as others.
  const bool is_costly =
      options.tuning == Tuning::kQuick && holds_any<op::Normalize>(pair.second.op);
  const Budget tuned{is_costly ? 3 : 5, 1, 0};
  return list_tactics(pair, options.tuning == Tuning::kOff ? Budget{1, 0, 0} : tuned, options, gpu,
                      share);
}

Candidates list_all_candidates(const Plan& plan, std::span<const Layer> layers,
                               const CudaOptions& options, const cuda::GpuInfo& gpu) {
  const Stopwatch stopwatch;
  const std::vector<double> shares = estimate_shares(layers, options, gpu);
  std::vector<std::vector<Tactic>> lists(layers.size() + plan.pairs.size());
  parallel_for(std::ssize(lists), [&](std::int64_t i) {
    if (i < std::ssize(layers)) {
      lists[i] = list_candidates(layers[i], options, gpu, shares[i]);
    } else {
      const StepPair& pair = plan.pairs[i - layers.size()];
      lists[i] = list_candidates(layers_of(pair, layers), options, gpu,
                                 shares[pair.first] + shares[pair.second]);
    }
  });
  Candidates all;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (!lists[i].empty()) {
      all.tactics.push_back(std::move(lists[i]));
      if (i >= layers.size()) {
        all.pairs.push_back(plan.pairs[i - layers.size()]);
      }
    }
  }
  log::debug("listed the tactics in {:.2f} s", stopwatch.seconds());
  return all;
}

std::string without_scales(std::string text) {
  if (text.find("Scaled<") == std::string::npos) {
    return text;
  }
  for (std::size_t at = 0; (at = text.find("0x", at)) != std::string::npos;) {
    text.erase(at, text.find_first_of(">)", at) - at);
  }
  return text;
}

}  // namespace framejet
