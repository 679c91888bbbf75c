#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/linker.hpp"

namespace framejet {

/// Every tactic that the tuner may take for a layer, or for a pair.
std::vector<Tactic> shortlist(const Layer& layer, const CudaOptions& options,
                              const cuda::GpuInfo& gpu);
std::vector<Tactic> shortlist(const LayerPair& pair, const CudaOptions& options,
                              const cuda::GpuInfo& gpu);

/// The tactics of one shortlist, each timed alone at every batch size.
struct Contest {
  std::string key;  ///< All that the times depend on.
  int entrant = 0;  ///< The one that it is held on.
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
class Contests {
 public:
  /// Takes the times that are in memory, as those of an engine file are. A tactic that has no rival
  /// is given 0, unless `times_all`.
  Contests(std::vector<std::vector<Tactic>> shortlists, CudaOptions options, cuda::Stream& stream,
           bool times_all = false);

  bool are_decided() const;
  /// Finds the other times in the cache, or else measures them on whatever the arena holds.
  void decide(Linker& linker);

  std::span<const Contest> all() const { return contests_; }
  /// A position in `all`.
  int contest_of(int entrant) const { return contest_of_[entrant]; }
  int best_ns(int entrant, std::size_t size) const {
    return contests_[contest_of(entrant)].best_ns(size);
  }
  const std::vector<Tactic>& tactics(int entrant) const { return shortlists_[entrant]; }
  int entrants() const { return static_cast<int>(shortlists_.size()); }

 private:
  void recall(Contest& contest, const std::optional<std::string>& stored) const;
  void hold(Contest& contest, Linker& linker);

  std::vector<std::vector<Tactic>> shortlists_;
  CudaOptions options_;
  cuda::Stream& stream_;
  std::vector<Contest> contests_;
  std::vector<int> contest_of_;
};

/// Numbers as an entry of the cache, and back. What is not `count` numbers gives none.
std::string as_cache_entry(std::span<const int> numbers);
std::vector<int> from_cache_entry(const std::optional<std::string>& entry, std::size_t count);

}  // namespace framejet
