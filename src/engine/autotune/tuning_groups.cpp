#include "engine/autotune/tuning_groups.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "base/log.hpp"
#include "base/parallel.hpp"
#include "base/timing/progress.hpp"
#include "cuda/nvrtc.hpp"
#include "engine/autotune/candidates.hpp"

namespace framejet {
namespace {

std::string group_key(const std::vector<Tactic>& tactics, const CudaOptions& options,
                      const cuda::GpuInfo& gpu) {
  std::string key = fmt::format("times on {} with {} multiprocessors, overlap {}, batches",
                                gpu.name, gpu.multiprocessors, options.overlap);
  for (const int batch : options.batches) {
    key += ' ' + std::to_string(batch);
  }
  // All tactics share their headers, which are long, so those are hashed once.
  key += ' ' + content_hash(cuda::compile_key({"", tactics[0].source().headers}, gpu));
  for (const Tactic& tactic : tactics) {
    key += ' ' + content_hash(without_scales(tactic.source().text));
  }
  return key;
}

}  // namespace

std::vector<int> TuningGroup::ranking(std::size_t size) const {
  std::vector<int> positions(tactics);
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, {}, [&](int position) { return times_at(size)[position]; });
  return positions;
}

TuningGroups::TuningGroups(std::vector<std::vector<Tactic>> candidates, CudaOptions options,
                           cuda::Stream& stream, const std::function<bool(int layer)>& is_compared)
    : candidates_(std::move(candidates)), options_(std::move(options)), stream_(stream) {
  std::vector<std::string> keys(candidates_.size());
  parallel_for(layer_count(), [&](std::int64_t layer) {
    keys[layer] = group_key(candidates_[layer], options_, stream.gpu()->info());
  });
  std::map<std::string, int> positions;
  for (int layer = 0; layer < layer_count(); ++layer) {
    const bool is_untimed = candidates_[layer].size() == 1 && !is_compared(layer);
    keys[layer] += is_untimed ? " untimed" : "";
    const auto [position, is_new] = positions.try_emplace(keys[layer], groups_.size());
    group_of_.push_back(position->second);
    if (!is_new) {
      continue;
    }
    const auto count = static_cast<int>(candidates_[layer].size());
    TuningGroup& group = groups_.emplace_back(TuningGroup{keys[layer], layer, count});
    if (is_untimed) {
      group.times_ns.resize(options_.batches.size());
    } else {
      restore(group, stream.gpu()->code_cache().find(group.key));
    }
  }
}

bool TuningGroups::are_timed() const {
  return std::ranges::none_of(groups_, [](const TuningGroup& one) { return one.times_ns.empty(); });
}

bool TuningGroups::load_cached() {
  for (TuningGroup& group : groups_) {
    if (group.times_ns.empty()) {
      restore(group, stream_.gpu()->code_cache().load(group.key));
    }
  }
  return are_timed();
}

void TuningGroups::time_all(Linker& linker) {
  load_cached();
  cuda::CodeCache& cache = stream_.gpu()->code_cache();
  std::vector<TuningGroup*> open;
  std::vector<const Tactic*> untimed;
  for (TuningGroup& group : groups_) {
    if (group.times_ns.empty()) {
      open.push_back(&group);
      for (const Tactic& tactic : candidates_[group.layer]) {
        untimed.push_back(&tactic);
      }
    }
  }
  if (!open.empty() && !options_.prebuilt) {  // An engine file has already logged a warning.
    log::info("tuning {} layers for the {}; later runs start from the cache", open.size(),
              stream_.gpu()->info().name);
  }
  linker.compile(untimed);
  ProgressBar bar("timing kernels");
  for (std::size_t i = 0; i < open.size(); ++i) {
    bar.update(static_cast<double>(i) / static_cast<double>(open.size()), "");
    measure(*open[i], linker);
    cache.store(open[i]->key, as_cache_entry(open[i]->times_ns));
  }
  for (const TuningGroup& group : groups_) {
    cache.keep(group.key, as_cache_entry(group.times_ns));
  }
}

void TuningGroups::restore(TuningGroup& group, const std::optional<std::string>& stored) const {
  group.times_ns = from_cache_entry(stored, options_.batches.size() * group.tactics);
}

void TuningGroups::measure(TuningGroup& group, Linker& linker) {
  std::vector<const Tactic*> choices;
  choices.reserve(group.tactics);
  for (const Tactic& tactic : candidates_[group.layer]) {
    choices.push_back(&tactic);
  }
  // Tactics linked together share packed weights, but linking one at a time takes less memory.
  const std::size_t at_once = options_.max_memory_bytes ? 1 : choices.size();
  group.times_ns.resize(options_.batches.size() * choices.size());
  for (std::size_t first = 0; first < choices.size(); first += at_once) {
    const std::vector<Launch> launches = linker.link(std::span(choices).subspan(first, at_once));
    for (std::size_t size = 0; size < options_.batches.size(); ++size) {
      const int batch = options_.batches[size];
      for (std::size_t i = 0; i < at_once; ++i) {
        const double ms = time_launch_ms(launches[i], stream_, batch, options_.overlap);
        group.times_ns[size * choices.size() + first + i] =
            static_cast<int>(std::min<double>(1e6 * ms, INT32_MAX));
        log::debug("layer {} at batch {}: {:.2f} us with {}", group.layer, batch, 1000 * ms,
                   launches[i].tactic.name());
      }
    }
  }
}

std::string as_cache_entry(std::span<const int> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

std::vector<int> from_cache_entry(const std::optional<std::string>& entry, std::size_t count) {
  if (!entry || entry->empty() || entry->size() != count * sizeof(int)) {
    return {};
  }
  std::vector<int> numbers(count);
  std::memcpy(numbers.data(), entry->data(), entry->size());
  return numbers;
}

}  // namespace framejet
