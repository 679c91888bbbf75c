#include "engine/cuda/tuner.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/progress.hpp"
#include "core/stopwatch.hpp"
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
  // All tactics have the same headers, which are far longer than their own text.
  key += ' ' + content_hash(cuda::compile_key({"", tactics[0].source().headers}, gpu.architecture));
  for (const Tactic& tactic : tactics) {
    key += ' ' + content_hash(tactic.source().text);
  }
  return key;
}

class Tuner {
 public:
  /// Takes the winners that are in memory, as those of an engine file are.
  Tuner(std::span<const Layer> layers, CudaOptions options, cuda::Stream& stream, Linker& linker)
      : options_(std::move(options)),
        stream_(stream),
        linker_(linker),
        cache_(stream.gpu()->code_cache()),
        shortlists_(layers.size()),
        keys_(layers.size()) {
    const Stopwatch stopwatch;
    const cuda::GpuInfo& gpu = stream.gpu()->info();
    parallel_for(std::ssize(layers), [&](std::int64_t step) {
      shortlists_[step] = shortlist(layers[step], options_, gpu);
      keys_[step] = contest_key(shortlists_[step], options_, gpu);
    });
    for (int step = 0; step < std::ssize(layers); ++step) {
      contests_.try_emplace(keys_[step], Contest{step, recall(step, cache_.find(keys_[step]))});
    }
    log::debug("listed the tactics in {:.2f} s", stopwatch.seconds());
  }

  bool is_decided() const {
    return std::ranges::none_of(contests_,
                                [](const auto& entry) { return entry.second.winners.empty(); });
  }

  /// For each of `batches`, the winners at the next size up that was tuned for.
  std::vector<std::vector<Launch>> run(const std::vector<int>& batches) {
    decide();
    const Stopwatch stopwatch;
    std::vector<const Tactic*> choices;
    for (const int batch : batches) {
      const auto size =
          std::ranges::lower_bound(options_.batches, batch) - options_.batches.begin();
      for (int step = 0; step < std::ssize(keys_); ++step) {
        choices.push_back(&shortlists_[step][contests_.at(keys_[step]).winners[size]]);
      }
    }
    std::vector<Launch> linked = linker_.link(choices);
    linker_.keep_loaded_kernels();
    log::debug("packed the weights and loaded the kernels in {:.2f} s", stopwatch.seconds());

    std::vector<std::vector<Launch>> launches(batches.size());
    for (std::size_t i = 0; i < linked.size(); ++i) {
      launches[i / keys_.size()].push_back(std::move(linked[i]));
    }
    return launches;
  }

 private:
  /// The winners, if they are known without timing. The cache holds a byte for each.
  std::vector<int> recall(int step, const std::optional<std::string>& stored) const {
    std::vector<int> winners(options_.batches.size(), 0);
    if (shortlists_[step].size() == 1) {
      return winners;
    }
    const auto is_position = [&](unsigned char byte) { return byte < shortlists_[step].size(); };
    if (!stored || stored->size() != winners.size() || !std::ranges::all_of(*stored, is_position)) {
      return {};
    }
    std::ranges::transform(*stored, winners.begin(), [](unsigned char byte) { return byte; });
    return winners;
  }

  void decide() {
    for (auto& [key, contest] : contests_) {
      if (contest.winners.empty()) {
        contest.winners = recall(contest.step, cache_.load(key));
      }
    }
    compile_contestants();
    ProgressBar bar("timing kernels");
    double done = 0;
    for (auto& [key, contest] : contests_) {
      const bool is_new = contest.winners.empty();
      if (is_new) {
        bar.update(done / static_cast<double>(contests_.size()), "");
        contest.winners = hold(contest.step);
      }
      const std::string entry(contest.winners.begin(), contest.winners.end());
      if (is_new) {
        cache_.store(key, entry);
      }
      cache_.keep(key, entry);
      ++done;
    }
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
    if (undecided > 0 && !options_.prebuilt) {  // An engine file has said why it is rebuilt.
      log::info("tuning {} layers for the {}; later runs start from the cache", undecided,
                stream_.gpu()->info().name);
    }
    linker_.compile(needed);
  }

  std::vector<int> hold(int step) {
    const std::vector<Tactic>& tactics = shortlists_[step];
    std::vector<const Tactic*> choices;
    choices.reserve(tactics.size());
    for (const Tactic& tactic : tactics) {
      choices.push_back(&tactic);
    }
    // Together they share tables, which saves packing. One by one, they take the least memory.
    const std::size_t at_once = options_.max_memory_bytes ? 1 : choices.size();
    std::vector<std::vector<double>> times_ms(options_.batches.size());
    for (std::size_t first = 0; first < choices.size(); first += at_once) {
      const std::vector<Launch> launches = linker_.link(std::span(choices).subspan(first, at_once));
      for (std::size_t size = 0; size < times_ms.size(); ++size) {
        const int batch = options_.batches[size];
        for (const Launch& launch : launches) {
          times_ms[size].push_back(time_launch_ms(launch, stream_, batch, options_.overlap));
          log::debug("layer {} at batch {}: {:.2f} us with {}", step, batch,
                     1000 * times_ms[size].back(), launch.tactic.name());
        }
      }
    }
    std::vector<int> winners;
    winners.reserve(times_ms.size());
    for (const std::vector<double>& times : times_ms) {
      winners.push_back(static_cast<int>(std::ranges::min_element(times) - times.begin()));
    }
    return winners;
  }

  CudaOptions options_;
  cuda::Stream& stream_;
  Linker& linker_;
  cuda::CodeCache& cache_;
  std::vector<std::vector<Tactic>> shortlists_;  ///< By step.
  std::vector<std::string> keys_;
  std::map<std::string, Contest> contests_;
};

}  // namespace

std::vector<std::vector<Launch>> tune(std::span<const Layer> layers, const CudaOptions& options,
                                      cuda::Stream& stream, Linker& linker) {
  // An engine file's contests serve for any batch up to the largest that they were held at.
  if (options.prebuilt && !options.prebuilt->target.batches.empty() &&
      options.prebuilt->target.batches.back() >= options.batches.back()) {
    CudaOptions as_built = options;
    as_built.batches = options.prebuilt->target.batches;
    if (Tuner tuner(layers, as_built, stream, linker); tuner.is_decided()) {
      return tuner.run(options.batches);
    }
  }
  return Tuner(layers, options, stream, linker).run(options.batches);
}

}  // namespace framejet
