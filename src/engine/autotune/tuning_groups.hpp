#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/linker.hpp"

namespace framejet {

/// Every tactic that the tuner may take for a layer, or for a pair.
std::vector<Tactic> list_candidates(const Layer& layer, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu);
std::vector<Tactic> list_candidates(const LayerPair& pair, const CudaOptions& options,
                                    const cuda::GpuInfo& gpu);

/// The tactics of one shortlist, each timed alone at every batch size.
struct TuningGroup {
  std::string key;  ///< All that the times depend on.
  int layer = 0;    ///< The one that it is held on.
  int tactics = 0;
  std::vector<int> times_ns;  ///< By batch size, then by tactic. Empty until they are known.

  std::span<const int> times_at(std::size_t size) const {
    return std::span(times_ns).subspan(size * tactics, tactics);
  }
  /// Positions in the shortlist, fastest first.
  std::vector<int> ranking(std::size_t size) const;
  int best_ns(std::size_t size) const { return times_at(size)[ranking(size).front()]; }
};

/// The contests for some shortlists, which are called entrants. Those that are alike share one.
class TuningGroups {
 public:
  /// Takes the times that are in memory, as those of an engine file are. A tactic that has no rival
  /// is given 0, unless `times_all`.
  TuningGroups(std::vector<std::vector<Tactic>> candidates, CudaOptions options,
               cuda::Stream& stream, bool times_all = false);

  bool are_timed() const;
  /// Finds the other times in the cache, or else measures them on whatever the arena holds.
  void time_all(Linker& linker);

  std::span<const TuningGroup> all() const { return groups_; }
  /// A position in `all`.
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

/// Numbers as an entry of the cache, and back. What is not `count` numbers gives none.
std::string as_cache_entry(std::span<const int> numbers);
std::vector<int> from_cache_entry(const std::optional<std::string>& entry, std::size_t count);

}  // namespace framejet
