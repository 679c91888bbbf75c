#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/linker.hpp"

namespace framejet {

/// Identical layers, which are tuned once: the time of each candidate tactic at each batch size.
struct TuningGroup {
  std::string key;  ///< The cache key: everything that the times depend on.
  int layer = 0;    ///< The layer on which the candidates are timed.
  int tactics = 0;
  std::vector<int> times_ns;  ///< By batch size, then by tactic. Empty until timed.

  std::span<const int> times_at(std::size_t size) const {
    return std::span(times_ns).subspan(size * tactics, tactics);
  }
  /// Indices of the candidates, fastest first. `size` indexes the batch sizes.
  std::vector<int> ranking(std::size_t size) const;
  int best_ns(std::size_t size) const { return times_at(size)[ranking(size).front()]; }
};

/// Groups layers that have the same candidates, and times them. A fused pair counts as a layer.
class TuningGroups {
 public:
  /// `candidates` is by layer. Takes any times that are cached in memory, such as an engine file's.
  /// A layer with one candidate gets a time of 0, unless its time `is_compared` with other layers'.
  TuningGroups(std::vector<std::vector<Tactic>> candidates, CudaOptions options,
               cuda::Stream& stream, const std::function<bool(int layer)>& is_compared);

  bool are_timed() const;
  /// Loads the missing times from the disk cache, and returns whether none is missing now.
  bool load_cached();
  /// Loads the missing times, or measures them on the arena's current contents.
  void time_all(Linker& linker);

  std::span<const TuningGroup> all() const { return groups_; }
  /// An index into `all()`.
  int group_of(int layer) const { return group_of_[layer]; }
  int best_ns(int layer, std::size_t size) const { return groups_[group_of(layer)].best_ns(size); }
  const std::vector<Tactic>& tactics(int layer) const { return candidates_[layer]; }
  int layer_count() const { return static_cast<int>(candidates_.size()); }

 private:
  void restore(TuningGroup& group, const std::optional<std::string>& stored) const;
  void measure(TuningGroup& group, Linker& linker);

  std::vector<std::vector<Tactic>> candidates_;
  CudaOptions options_;
  cuda::Stream& stream_;
  std::vector<TuningGroup> groups_;
  std::vector<int> group_of_;
};

/// Serialise integers for the cache. An entry that does not hold `count` of them reads as empty.
std::string as_cache_entry(std::span<const int> numbers);
std::vector<int> from_cache_entry(const std::optional<std::string>& entry, std::size_t count);

}  // namespace framejet
