#include "engine/autotune/tuner.hpp"

#include <algorithm>
#include <numeric>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/timing/stopwatch.hpp"
#include "cuda/code_cache.hpp"
#include "cuda/nvrtc.hpp"
#include "engine/autotune/candidates.hpp"
#include "engine/autotune/end_to_end.hpp"
#include "engine/autotune/tuning_groups.hpp"
#include "engine/autotune/tuning_record.hpp"
#include "engine/cuda/layers.hpp"

namespace framejet {
namespace {

/// The shared memory to reserve per block so that the blocks spread evenly over the SMs. 0 if
/// they fill the GPU anyway.
int spreading_bytes(const Tactic& tactic, int batch, const cuda::GpuInfo& gpu) {
  const auto each = static_cast<int>(divide_up(tactic.grid(batch).blocks[0], gpu.multiprocessors));
  const int bytes = gpu.shared_bytes_per_sm() / (each + 1);
  return each <= 2 && tactic.cluster_blocks <= 2 && bytes > tactic.shared_bytes ? bytes : 0;
}

class Tuner {
 public:
  Tuner(Candidates all, const CudaOptions& options, Dispatcher& dispatcher, Linker& linker)
      : options_(options),
        dispatcher_(dispatcher),
        stream_(dispatcher.spare_stream()),
        linker_(linker),
        pairs_(std::move(all.pairs)),
        steps_(static_cast<int>(all.tactics.size() - pairs_.size())),
        groups_(std::move(all.tactics), options, stream_,
                [this](int layer) { return is_compared(layer); }) {}

  bool is_timed() const { return groups_.are_timed(); }
  bool load_cached() { return groups_.load_cached(); }

  /// Each of `batches` gets the tactics of the smallest tuned batch size that holds it.
  std::vector<Schedule> run(const std::vector<int>& batches) {
    groups_.time_all(linker_);
    std::vector<std::size_t> sizes;
    std::vector<Choices> choices;
    std::set<Pick> picks;
    for (const int batch : batches) {
      sizes.push_back(std::ranges::lower_bound(options_.batches, batch) - options_.batches.begin());
      choices.push_back(sizes.back() == 0 ? end_to_end_choices() : fastest(sizes.back()));
      add_picks(choices.back(), picks);
    }
    if (options_.tuning == Tuning::kOff && !options_.is_traced) {
      drop_unused(choices.front(), picks);  // The rule gives all batch sizes the same choices.
    }
    const Stopwatch stopwatch;
    const std::map<Pick, Launch> launches = link(picks);
    std::vector<Schedule> schedules;
    schedules.reserve(batches.size());
    for (std::size_t i = 0; i < batches.size(); ++i) {
      schedules.push_back(assemble(choices[i], sizes[i], launches));
    }
    linker_.keep_loaded_kernels();
    log::debug("packed the weights and loaded the kernels in {:.2f} s", stopwatch.seconds());
    return schedules;
  }

 private:
  /// A layer, and an index into its candidates.
  using Pick = std::pair<int, int>;

  /// Whether the layer's time helps to decide for or against a pair.
  bool is_compared(int layer) const {
    const auto has_it = [&](const StepPair& pair) {
      return pair.first == layer || pair.second == layer;
    };
    return options_.tuning != Tuning::kOff &&
           (layer >= steps() || std::ranges::any_of(pairs_, has_it));
  }

  int steps() const { return steps_; }
  const cuda::GpuInfo& gpu() const { return stream_.gpu()->info(); }

  /// The time that fusing a pair saves. Unfused times are discounted, since the second layer finds
  /// more of its input in the cache than it did when timed alone. The rule's estimate is in clocks.
  double saving(int layer, std::size_t size) const {
    const StepPair& pair = pairs_[layer - steps()];
    if (options_.tuning == Tuning::kOff) {
      return fusion_saving_clocks(groups_.tactics(pair.first)[0], groups_.tactics(pair.second)[0],
                                  groups_.tactics(layer)[0]);
    }
    return 0.97 * groups_.best_ns(pair.first, size) + 0.97 * groups_.best_ns(pair.second, size) -
           groups_.best_ns(layer, size);
  }

  Choices fastest(std::size_t size) const {
    Choices choices;
    choices.reserve(groups_.all().size());
    for (const TuningGroup& group : groups_.all()) {
      const bool runs = group.layer < steps() || saving(group.layer, size) > 0;
      choices.push_back({runs ? group.ranking(size).front() : Choice::kNone});
    }
    return choices;
  }

  void add_picks(const Choices& choices, std::set<Pick>& picks) const {
    for (int layer = 0; layer < groups_.layer_count(); ++layer) {
      if (const int tactic = choices[groups_.group_of(layer)].tactic; tactic >= 0) {
        picks.emplace(layer, tactic);
      }
    }
  }

  /// The pairs that run fused, as layers. If two share a step, the pair that saves more gets it.
  std::vector<int> fused_pairs(const Choices& choices, std::size_t size) const {
    std::vector<int> by_saving(pairs_.size());
    std::iota(by_saving.begin(), by_saving.end(), steps());
    std::ranges::stable_sort(by_saving, std::greater<>(),
                             [&](int layer) { return saving(layer, size); });
    std::vector<int> fused;
    std::set<int> taken;
    for (const int layer : by_saving) {
      const StepPair& pair = pairs_[layer - steps()];
      if (choices[groups_.group_of(layer)].tactic != Choice::kNone && !taken.contains(pair.first) &&
          !taken.contains(pair.second)) {
        taken.insert({pair.first, pair.second});
        fused.push_back(layer);
      }
    }
    return fused;
  }

  /// Drops the steps that run within a pair, and the pairs that do not run, to save compiling them.
  void drop_unused(const Choices& choices, std::set<Pick>& picks) const {
    std::erase_if(picks, [&](const Pick& pick) { return pick.first >= steps(); });
    for (const int layer : fused_pairs(choices, 0)) {
      picks.erase({pairs_[layer - steps()].first, 0});
      picks.erase({pairs_[layer - steps()].second, 0});
      picks.emplace(layer, 0);
    }
  }

  std::map<Pick, Launch> link(const std::set<Pick>& picks) {
    std::vector<const Tactic*> tactics;
    tactics.reserve(picks.size());
    for (const auto& [layer, position] : picks) {
      tactics.push_back(&groups_.tactics(layer)[position]);
    }
    linker_.compile(tactics);
    std::vector<Launch> linked = linker_.link(tactics);
    std::map<Pick, Launch> launches;
    for (const Pick& pick : picks) {
      launches.emplace(pick, std::move(linked[launches.size()]));
    }
    return launches;
  }

  Schedule assemble(const Choices& choices, std::size_t size,
                    const std::map<Pick, Launch>& launches) {
    const auto choice_of = [&](int layer) { return choices[groups_.group_of(layer)]; };
    const auto launch_of = [&](int layer) {
      const Choice choice = choice_of(layer);
      Launch launch = launches.at({layer, choice.tactic});
      launch.starts_late = choice.start == Start::kLate;
      if (choice.start == Start::kSpread) {
        linker_.reserve(launch, spreading_bytes(launch.tactic, options_.batches[size], gpu()));
      }
      return launch;
    };
    Schedule schedule{.is_tuned = options_.tuning != Tuning::kOff};
    for (int step = 0; step < steps(); ++step) {
      const bool is_linked = launches.contains({step, choice_of(step).tactic});
      schedule.alone.push_back(is_linked ? launch_of(step) : Launch());
    }
    for (const int layer : fused_pairs(choices, size)) {
      const StepPair& pair = pairs_[layer - steps()];
      schedule.first_steps.insert(pair.first);
      schedule.pairs.emplace(pair.second, launch_of(layer));
    }
    return schedule;
  }

  /// End-to-end tuning is only for the smallest batch, where kernels are shortest.
  Choices end_to_end_choices() {
    if (options_.tuning == Tuning::kOff) {
      return fastest(0);
    }
    std::string key = "end to end";
    for (int layer = 0; layer < groups_.layer_count(); ++layer) {
      key += ' ' + content_hash(groups_.all()[groups_.group_of(layer)].key);
    }
    cuda::CodeCache& cache = stream_.gpu()->code_cache();
    std::optional<Choices> choices = restore(cache.find(key));
    if (!choices && needs_end_to_end()) {
      choices = restore(cache.load(key));
      if (!choices) {
        choices = time_end_to_end();
        cache.store(key, as_entry(*choices));
      }
    }
    Choices chosen = choices ? *choices : fastest(0);
    cache.keep(key, as_entry(chosen));
    return chosen;
  }

  double all_steps_ns() const {
    double total = 0;
    for (int step = 0; step < steps(); ++step) {
      total += groups_.best_ns(step, 0);
    }
    return total;
  }

  /// End-to-end tuning holds several tactics' weights at once, and runs the network a few thousand
  /// times. So it is skipped under a memory limit, and for long kernels, which gain little.
  bool needs_end_to_end() const {
    constexpr double kLongestNs = 2e6;
    constexpr double kLongestStepNs = 12e3;
    return !options_.max_memory_bytes && steps() > 1 &&
           all_steps_ns() < std::min(kLongestNs, kLongestStepNs * steps());
  }

  /// The tactics close to the fastest, with each Start. Empty if the group takes little time.
  Choices alternatives_for(const TuningGroup& group) const {
    constexpr std::size_t kMaxTactics = 3;
    constexpr double kCloseEnough = 1.25;
    constexpr double kMinShare = 0.015;
    double group_ns = 0;
    for (int layer = 0; layer < groups_.layer_count(); ++layer) {
      const bool is_in = groups_.group_of(layer) == groups_.group_of(group.layer);
      group_ns += is_in ? group.best_ns(0) : 0;
    }
    Choices alternatives;
    if (group_ns < kMinShare * all_steps_ns()) {
      return alternatives;
    }
    std::vector<int> close = group.ranking(0);
    std::erase_if(close, [&](int tactic) {
      return group.times_at(0)[tactic] > kCloseEnough * group.best_ns(0);
    });
    close.resize(std::min(close.size(), kMaxTactics));
    const bool can_start_early = options_.overlap && gpu().traits().has_dependent_launch;
    for (const int tactic : close) {
      alternatives.push_back({tactic});
      if (can_start_early && spreading_bytes(groups_.tactics(group.layer)[tactic],
                                             options_.batches.front(), gpu()) > 0) {
        alternatives.push_back({tactic, Start::kSpread});
      }
    }
    if (can_start_early) {
      alternatives.push_back({close.front(), Start::kLate});
    }
    if (group.layer >= steps()) {
      alternatives.push_back({Choice::kNone});
    }
    return alternatives;
  }

  Choices time_end_to_end() {
    // kSpread may pay only if all convolutions use it. A greedy search would miss that: seed it.
    std::vector<Choices> seeds(2, fastest(0));
    std::vector<Choices> alternatives;
    std::set<Pick> picks;
    add_picks(seeds[0], picks);
    for (const TuningGroup& group : groups_.all()) {
      const int position = groups_.group_of(group.layer);
      const Choice spread{seeds[0][position].tactic, Start::kSpread};
      for (const Choice& alternative : alternatives.emplace_back(alternatives_for(group))) {
        Choices changed = seeds[0];
        changed[position] = alternative;
        add_picks(changed, picks);
        if (alternative == spread && groups_.tactics(group.layer)[0].can_run_backwards) {
          seeds[1][position] = spread;
        }
      }
    }
    const std::map<Pick, Launch> launches = link(picks);
    // A CUDA graph does not keep its kernels loaded.
    std::set<std::shared_ptr<const cuda::Kernel>> kernels;
    return tune_end_to_end(seeds, alternatives, stream_, [&](const Choices& choices) {
      const Schedule schedule = assemble(choices, 0, launches);
      for (int step = 0; step < steps(); ++step) {
        if (const Launch* launch = schedule.find(step)) {
          kernels.insert(launch->kernel);
        }
      }
      return cuda::CudaGraph(
          stream_, [&] { dispatcher_.enqueue(stream_, schedule, options_.batches.front()); });
    });
  }

  static std::string as_entry(const Choices& choices) {
    std::vector<int> numbers;
    for (const Choice& choice : choices) {
      numbers.insert(numbers.end(), {choice.tactic, static_cast<int>(choice.start)});
    }
    return as_cache_entry(numbers);
  }

  std::optional<Choices> restore(const std::optional<std::string>& entry) const {
    const std::vector<int> numbers = from_cache_entry(entry, 2 * groups_.all().size());
    Choices choices;
    for (std::size_t i = 0; i < numbers.size(); i += 2) {
      const TuningGroup& group = groups_.all()[i / 2];
      const int lowest = group.layer < steps() ? 0 : Choice::kNone;
      if (numbers[i] < lowest || numbers[i] >= group.tactics) {
        return std::nullopt;
      }
      choices.push_back({numbers[i], static_cast<Start>(numbers[i + 1])});
    }
    return choices.empty() ? std::nullopt : std::optional(choices);
  }

  CudaOptions options_;
  Dispatcher& dispatcher_;
  cuda::Stream& stream_;
  Linker& linker_;
  std::vector<StepPair> pairs_;
  int steps_;
  TuningGroups groups_;
};

}  // namespace

std::vector<Schedule> tune(const Plan& plan, std::span<const Layer> layers,
                           const CudaOptions& options, Dispatcher& dispatcher, Linker& linker) {
  const cuda::Gpu& gpu = *dispatcher.spare_stream().gpu();
  const auto tuner_for = [&](const CudaOptions& any) {
    return Tuner(list_all_candidates(plan, layers, any, gpu.info()), any, dispatcher, linker);
  };
  // An engine file's timings serve every batch size up to the largest that it was built for.
  if (options.prebuilt && !options.prebuilt->target.batches.empty() &&
      options.prebuilt->target.batches.back() >= options.batches.back()) {
    CudaOptions as_built = options;
    as_built.batches = options.prebuilt->target.batches;
    if (Tuner tuner = tuner_for(as_built); tuner.is_timed()) {
      return tuner.run(options.batches);
    }
  }
  if (options.prebuilt) {  // The record is on disk, which an engine file must not need.
    return tuner_for(options).run(options.batches);
  }
  TuningRecord record(gpu.code_cache(), gpu.info(), layers);
  if (const auto earlier = options.reuses_tuning ? record.find(options) : std::nullopt) {
    if (Tuner tuner = tuner_for(*earlier); tuner.load_cached()) {
      log::debug("{} takes its kernels from earlier tuning", options.model_name);
      return tuner.run(options.batches);
    }
  }
  std::vector<Schedule> schedules = tuner_for(options).run(options.batches);
  if (options.tuning != Tuning::kOff) {
    record.add(options);
  }
  return schedules;
}

void compile_candidates(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, CudaOptions options,
                        const std::stop_token& stop) {
  const Plan plan = make_plan(std::move(graph), plan_options(options));
  options.tuning = Tuning::kQuick;
  gpu->code_cache().begin(nullptr, gpu->info(), cuda::driver_version() / 1000);
  const Candidates all = list_all_candidates(plan, layers_of(plan), options, gpu->info());
  std::vector<cuda::Source> sources;
  std::set<std::string> seen;
  for (const std::vector<Tactic>& tactics : all.tactics) {
    for (const Tactic& tactic : tactics) {
      if (cuda::Source source = tactic.source(); seen.insert(source.text).second) {
        sources.push_back(std::move(source));
      }
    }
  }
  parallel_for(std::ssize(sources), [&](std::int64_t i) {
    if (!stop.stop_requested()) {
      cuda::compile(sources[i], gpu->info(), gpu->code_cache());
    }
  });
}

}  // namespace framejet
