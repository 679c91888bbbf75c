#include "engine/cuda/tuner.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/progress.hpp"
#include "cuda/compiler.hpp"

namespace framejet {
namespace {

/// The tactics that compete for a layer at every batch size. Layers that are alike share one.
struct Contest {
  int step = 0;              ///< The layer that it is held on.
  std::vector<int> winners;  ///< For each batch size, a position in the layer's shortlist.
};

/// Compiling is what tuning costs, so the budget goes to the largest batch, where a busy pipeline
/// runs, and to the smallest, where latency counts. Those between choose among all.
int tactics_to_try(const CudaOptions& options, int batch) {
  const bool is_largest = batch == options.batches.back();
  if (options.tuning == Tuning::kOff) {
    return is_largest ? 1 : 0;
  }
  const int quick = is_largest ? 8 : (batch == options.batches.front() ? 2 : 1);
  return options.tuning == Tuning::kFull ? 4 * quick : quick;
}

std::vector<Tactic> shortlist(const Layer& layer, const CudaOptions& options,
                              const cuda::GpuInfo& gpu) {
  std::vector<Tactic> tactics;
  for (const int batch : options.batches) {
    const int count = tactics_to_try(options, batch);
    for (Tactic& tactic :
         count > 0 ? find_tactics(layer, {gpu, batch, count}) : std::vector<Tactic>{}) {
      if (std::ranges::count(tactics, tactic.config, &Tactic::config) == 0) {
        tactics.push_back(std::move(tactic));
      }
    }
  }
  return tactics;
}

/// All that a contest's result depends on.
std::string contest_key(const std::vector<Tactic>& tactics, const CudaOptions& options,
                        const cuda::GpuInfo& gpu) {
  std::string key = fmt::format("contest on {} with {} multiprocessors, overlap {}, batches",
                                gpu.name, gpu.multiprocessors, options.overlap);
  for (const int batch : options.batches) {
    key += ' ' + std::to_string(batch);
  }
  for (const Tactic& tactic : tactics) {
    key += ' ' + content_hash(cuda::compile_key(tactic.source(), gpu.architecture));
  }
  return key;
}

class Tuner {
 public:
  Tuner(std::span<const Layer> layers, const CudaOptions& options, cuda::Stream& stream,
        Linker& linker, DiskCache& cache)
      : options_(options),
        stream_(stream),
        linker_(linker),
        cache_(cache),
        shortlists_(layers.size()),
        keys_(layers.size()) {
    const cuda::GpuInfo& gpu = stream.gpu()->info();
    parallel_for(std::ssize(layers), [&](std::int64_t step) {
      shortlists_[step] = shortlist(layers[step], options, gpu);
      keys_[step] = contest_key(shortlists_[step], options, gpu);
    });
    for (int step = 0; step < std::ssize(layers); ++step) {
      contests_.try_emplace(keys_[step], Contest{step, recall(step)});
    }
  }

  std::vector<std::vector<Launch>> run() {
    compile_contestants();
    ProgressBar bar("timing kernels");
    double done = 0;
    for (auto& [key, contest] : contests_) {
      if (contest.winners.empty()) {
        bar.update(done / static_cast<double>(contests_.size()), "");
        contest.winners = hold(contest.step);
        cache_.store(key, std::string(contest.winners.begin(), contest.winners.end()));
      }
      ++done;
    }

    std::vector<std::vector<Launch>> launches(options_.batches.size());
    for (int step = 0; step < std::ssize(keys_); ++step) {
      for (std::size_t size = 0; size < launches.size(); ++size) {
        const int winner = contests_.at(keys_[step]).winners[size];
        launches[size].push_back(linker_.link(step, shortlists_[step][winner]));
      }
    }
    return launches;
  }

 private:
  /// The winners, if they are known without timing. The cache holds a byte for each.
  std::vector<int> recall(int step) {
    std::vector<int> winners(options_.batches.size(), 0);
    if (shortlists_[step].size() == 1) {
      return winners;
    }
    const std::string stored = cache_.load(keys_[step]).value_or("");
    const auto is_position = [&](unsigned char byte) { return byte < shortlists_[step].size(); };
    if (stored.size() != winners.size() || !std::ranges::all_of(stored, is_position)) {
      return {};
    }
    std::ranges::transform(stored, winners.begin(), [](unsigned char byte) { return byte; });
    return winners;
  }

  void compile_contestants() {
    std::vector<const Tactic*> needed;
    int undecided = 0;
    for (const auto& [key, contest] : contests_) {
      const std::vector<Tactic>& tactics = shortlists_[contest.step];
      undecided += contest.winners.empty() ? 1 : 0;
      for (int i = 0; i < std::ssize(tactics); ++i) {
        if (contest.winners.empty() || std::ranges::count(contest.winners, i) > 0) {
          needed.push_back(&tactics[i]);
        }
      }
    }
    if (undecided > 0) {
      log::info("tuning {} layers for the {}; later runs start from the cache", undecided,
                stream_.gpu()->info().name);
    }
    linker_.compile(needed);
  }

  std::vector<int> hold(int step) {
    std::vector<Launch> launches;
    for (const Tactic& tactic : shortlists_[step]) {
      launches.push_back(linker_.link(step, tactic));
    }
    std::vector<int> winners;
    for (const int batch : options_.batches) {
      std::vector<double> times_ms;
      for (const Launch& launch : launches) {
        times_ms.push_back(time_launch_ms(launch, stream_, batch, options_.overlap));
        log::debug("layer {} at batch {}: {:.2f} us with {}", step, batch, 1000 * times_ms.back(),
                   launch.tactic.name());
      }
      winners.push_back(static_cast<int>(std::ranges::min_element(times_ms) - times_ms.begin()));
    }
    return winners;
  }

  const CudaOptions& options_;
  cuda::Stream& stream_;
  Linker& linker_;
  DiskCache& cache_;
  std::vector<std::vector<Tactic>> shortlists_;  ///< By step.
  std::vector<std::string> keys_;
  std::map<std::string, Contest> contests_;
};

}  // namespace

std::vector<std::vector<Launch>> tune(std::span<const Layer> layers, const CudaOptions& options,
                                      cuda::Stream& stream, Linker& linker, DiskCache& cache) {
  return Tuner(layers, options, stream, linker, cache).run();
}

}  // namespace framejet
