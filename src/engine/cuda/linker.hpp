#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/disk_cache.hpp"
#include "cuda/memory.hpp"
#include "kernels/tactic.hpp"
#include "passes/plan.hpp"

namespace framejet {

/// A tactic that is ready to run: its kernel is loaded and its tensors have addresses.
struct Launch {
  Tactic tactic;  ///< Without its slots, which would keep the host's weights alive.
  std::shared_ptr<const cuda::Kernel> kernel;
  std::vector<std::shared_ptr<const cuda::DeviceBuffer>> tables;
  KernelArguments arguments;

  void enqueue(cuda::Stream& stream, int batch, bool starts_early) const;
};

/// The time of one launch among others like it, as in a network.
double time_launch_ms(const Launch& launch, cuda::Stream& stream, int batch, bool starts_early);

/// Turns tactics into launches in one arena. Those that need the same kernel or table share it, for
/// as long as any of them lives.
class Linker {
 public:
  Linker(cuda::Stream& stream, const Plan& plan, std::byte* arena, int capacity, DiskCache& cache)
      : stream_(stream), plan_(plan), arena_(arena), capacity_(capacity), cache_(cache) {}

  /// Compiles on all cores what is not yet compiled. It must come before `link`.
  void compile(std::span<const Tactic* const> tactics);
  Launch link(int step, Tactic tactic);

 private:
  struct Compiled {
    std::string code;
    std::weak_ptr<const cuda::Kernel> loaded;
  };

  std::shared_ptr<const cuda::Kernel> load(const Tactic& tactic);
  std::shared_ptr<const cuda::DeviceBuffer> upload(int step, const Table& table);

  cuda::Stream& stream_;
  const Plan& plan_;
  std::byte* arena_;
  int capacity_;
  DiskCache& cache_;
  std::map<std::string, Compiled> kernels_;  ///< By source.
  std::map<std::pair<int, std::string>, std::weak_ptr<const cuda::DeviceBuffer>> tables_;
};

}  // namespace framejet
