#include "engine/autotune/tuner.hpp"

#include <algorithm>
#include <numeric>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/timing/stopwatch.hpp"
#include "cuda/code_cache.hpp"
#include "engine/autotune/contests.hpp"
#include "engine/autotune/rehearsal.hpp"
#include "engine/cuda/layers.hpp"

namespace framejet {
namespace {

/// The entrants are the plan's steps, and then those of its pairs that some tactic can run.
struct Field {
  std::vector<std::vector<Tactic>> shortlists;
  std::vector<StepPair> pairs;
};

Field list_field(const Plan& plan, std::span<const Layer> layers, const CudaOptions& options,
                 const cuda::GpuInfo& gpu) {
  const Stopwatch stopwatch;
  std::vector<std::vector<Tactic>> lists(layers.size() + plan.pairs.size());
  parallel_for(std::ssize(lists), [&](std::int64_t i) {
    lists[i] = i < std::ssize(layers)
                   ? shortlist(layers[i], options, gpu)
                   : shortlist(layers_of(plan.pairs[i - layers.size()], layers), options, gpu);
  });
  Field field;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (!lists[i].empty()) {
      field.shortlists.push_back(std::move(lists[i]));
      if (i >= layers.size()) {
        field.pairs.push_back(plan.pairs[i - layers.size()]);
      }
    }
  }
  log::debug("listed the tactics in {:.2f} s", stopwatch.seconds());
  return field;
}

/// For Start::kSpread. 0 if the blocks are so many that they fill the GPU anyway.
int spreading_bytes(const Tactic& tactic, int batch, const cuda::GpuInfo& gpu) {
  constexpr int kReservedBytes = 1024;
  const auto each = static_cast<int>(divide_up(tactic.grid(batch).blocks[0], gpu.multiprocessors));
  const int bytes = (gpu.max_shared_bytes + kReservedBytes) / (each + 1);
  return each <= 2 && tactic.cluster_blocks <= 2 && bytes > tactic.shared_bytes ? bytes : 0;
}

class Tuner {
 public:
  Tuner(Field field, const CudaOptions& options, Dispatcher& dispatcher, Linker& linker)
      : options_(options),
        dispatcher_(dispatcher),
        stream_(dispatcher.spare_stream()),
        linker_(linker),
        pairs_(std::move(field.pairs)),
        contests_(std::move(field.shortlists), options, stream_) {}

  bool is_decided() const { return contests_.are_decided(); }

  /// For each of `batches`, the choices at the next size up that was tuned for.
  std::vector<Schedule> run(const std::vector<int>& batches) {
    contests_.decide(linker_);
    std::vector<std::size_t> sizes;
    std::vector<Choices> choices;
    std::set<Pick> picks;
    for (const int batch : batches) {
      sizes.push_back(std::ranges::lower_bound(options_.batches, batch) - options_.batches.begin());
      choices.push_back(sizes.back() == 0 ? rehearsed_choices() : winners(sizes.back()));
      add_picks(choices.back(), picks);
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
  /// An entrant, and a position in its shortlist.
  using Pick = std::pair<int, int>;

  int steps() const { return contests_.entrants() - static_cast<int>(pairs_.size()); }
  const cuda::GpuInfo& gpu() const { return stream_.gpu()->info(); }

  /// What a pair saves, less an allowance: apart, the second finds more of its input in the cache
  /// than it did when it was timed.
  double saving_ns(int entrant, std::size_t size) const {
    const StepPair& pair = pairs_[entrant - steps()];
    return 0.97 * contests_.best_ns(pair.first, size) +
           0.97 * contests_.best_ns(pair.second, size) - contests_.best_ns(entrant, size);
  }

  Choices winners(std::size_t size) const {
    Choices choices;
    choices.reserve(contests_.all().size());
    for (const Contest& contest : contests_.all()) {
      const bool runs = contest.entrant < steps() || saving_ns(contest.entrant, size) > 0;
      choices.push_back({runs ? contest.ranking(size).front() : Choice::kNone});
    }
    return choices;
  }

  void add_picks(const Choices& choices, std::set<Pick>& picks) const {
    for (int entrant = 0; entrant < contests_.entrants(); ++entrant) {
      if (const int tactic = choices[contests_.contest_of(entrant)].tactic; tactic >= 0) {
        picks.emplace(entrant, tactic);
      }
    }
  }

  std::map<Pick, Launch> link(const std::set<Pick>& picks) {
    std::vector<const Tactic*> tactics;
    tactics.reserve(picks.size());
    for (const auto& [entrant, position] : picks) {
      tactics.push_back(&contests_.tactics(entrant)[position]);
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
    const auto choice_of = [&](int entrant) { return choices[contests_.contest_of(entrant)]; };
    const auto launch_of = [&](int entrant) {
      const Choice choice = choice_of(entrant);
      Launch launch = launches.at({entrant, choice.tactic});
      launch.starts_late = choice.start == Start::kLate;
      if (choice.start == Start::kSpread) {
        linker_.reserve(launch, spreading_bytes(launch.tactic, options_.batches[size], gpu()));
      }
      return launch;
    };
    Schedule schedule;
    for (int step = 0; step < steps(); ++step) {
      schedule.alone.push_back(launch_of(step));
    }
    // Where two pairs want the same step, it goes to the one that saves more.
    std::vector<int> by_saving(pairs_.size());
    std::iota(by_saving.begin(), by_saving.end(), steps());
    std::ranges::stable_sort(by_saving, std::greater<>(),
                             [&](int entrant) { return saving_ns(entrant, size); });
    for (const int entrant : by_saving) {
      const StepPair& pair = pairs_[entrant - steps()];
      if (choice_of(entrant).tactic != Choice::kNone && !schedule.is_in_pair(pair.first) &&
          !schedule.is_in_pair(pair.second)) {
        schedule.first_steps.insert(pair.first);
        schedule.pairs.emplace(pair.second, launch_of(entrant));
      }
    }
    return schedule;
  }

  /// For the smallest batch, where kernels are shortest.
  Choices rehearsed_choices() {
    std::string key = "rehearsal of";
    for (int entrant = 0; entrant < contests_.entrants(); ++entrant) {
      key += ' ' + content_hash(contests_.all()[contests_.contest_of(entrant)].key);
    }
    cuda::CodeCache& cache = stream_.gpu()->code_cache();
    std::optional<Choices> choices = recall(cache.find(key));
    if (!choices && is_worth_rehearsing()) {
      choices = recall(cache.load(key));
      if (!choices) {
        choices = hold_rehearsal();
        cache.store(key, as_entry(*choices));
      }
    }
    Choices chosen = choices ? *choices : winners(0);
    cache.keep(key, as_entry(chosen));
    return chosen;
  }

  double all_steps_ns() const {
    double total = 0;
    for (int step = 0; step < steps(); ++step) {
      total += contests_.best_ns(step, 0);
    }
    return total;
  }

  /// It holds the weights of several tactics at once, and runs the network a few thousand times.
  /// Long kernels have little to gain.
  bool is_worth_rehearsing() const {
    constexpr double kLongestNs = 2e6;
    constexpr double kLongestStepNs = 12e3;
    return options_.tuning != Tuning::kOff && !options_.max_memory_bytes && steps() > 1 &&
           all_steps_ns() < std::min(kLongestNs, kLongestStepNs * steps());
  }

  /// The tactics that came close, with each way to start. None if there is little at stake.
  Choices alternatives_for(const Contest& contest) const {
    constexpr std::size_t kMaxTactics = 3;
    constexpr double kCloseEnough = 1.25;
    constexpr double kMinShare = 0.015;
    double stake_ns = 0;
    for (int entrant = 0; entrant < contests_.entrants(); ++entrant) {
      const bool is_in = contests_.contest_of(entrant) == contests_.contest_of(contest.entrant);
      stake_ns += is_in ? contest.best_ns(0) : 0;
    }
    Choices alternatives;
    if (stake_ns < kMinShare * all_steps_ns()) {
      return alternatives;
    }
    std::vector<int> close = contest.ranking(0);
    std::erase_if(close, [&](int tactic) {
      return contest.times_at(0)[tactic] > kCloseEnough * contest.best_ns(0);
    });
    close.resize(std::min(close.size(), kMaxTactics));
    const bool can_start_early = options_.overlap && gpu().architecture >= 90;
    for (const int tactic : close) {
      alternatives.push_back({tactic});
      if (can_start_early && spreading_bytes(contests_.tactics(contest.entrant)[tactic],
                                             options_.batches.front(), gpu()) > 0) {
        alternatives.push_back({tactic, Start::kSpread});
      }
    }
    if (can_start_early) {
      alternatives.push_back({close.front(), Start::kLate});
    }
    if (contest.entrant >= steps()) {
      alternatives.push_back({Choice::kNone});
    }
    return alternatives;
  }

  Choices hold_rehearsal() {
    // Spreading may pay only once all the convolutions do it, which no single change would find.
    std::vector<Choices> openings(2, winners(0));
    std::vector<Choices> alternatives;
    std::set<Pick> picks;
    add_picks(openings[0], picks);
    for (const Contest& contest : contests_.all()) {
      const int position = contests_.contest_of(contest.entrant);
      const Choice spread{openings[0][position].tactic, Start::kSpread};
      for (const Choice& alternative : alternatives.emplace_back(alternatives_for(contest))) {
        Choices changed = openings[0];
        changed[position] = alternative;
        add_picks(changed, picks);
        if (alternative == spread && contests_.tactics(contest.entrant)[0].can_run_backwards) {
          openings[1][position] = spread;
        }
      }
    }
    const std::map<Pick, Launch> launches = link(picks);
    // A recording does not keep its kernels loaded.
    std::set<std::shared_ptr<const cuda::Kernel>> kernels;
    return rehearse(openings, alternatives, stream_, [&](const Choices& choices) {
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

  std::optional<Choices> recall(const std::optional<std::string>& entry) const {
    const std::vector<int> numbers = from_cache_entry(entry, 2 * contests_.all().size());
    Choices choices;
    for (std::size_t i = 0; i < numbers.size(); i += 2) {
      const Contest& contest = contests_.all()[i / 2];
      const int least = contest.entrant < steps() ? 0 : Choice::kNone;
      if (numbers[i] < least || numbers[i] >= contest.tactics) {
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
  Contests contests_;
};

}  // namespace

std::vector<Schedule> tune(const Plan& plan, std::span<const Layer> layers,
                           const CudaOptions& options, Dispatcher& dispatcher, Linker& linker) {
  const auto tuner_for = [&](const CudaOptions& any) {
    const cuda::GpuInfo& gpu = dispatcher.spare_stream().gpu()->info();
    return Tuner(list_field(plan, layers, any, gpu), any, dispatcher, linker);
  };
  // An engine file's contests serve for any batch up to the largest that they were held at.
  if (options.prebuilt && !options.prebuilt->target.batches.empty() &&
      options.prebuilt->target.batches.back() >= options.batches.back()) {
    CudaOptions as_built = options;
    as_built.batches = options.prebuilt->target.batches;
    if (Tuner tuner = tuner_for(as_built); tuner.is_decided()) {
      return tuner.run(options.batches);
    }
  }
  return tuner_for(options).run(options.batches);
}

}  // namespace framejet
