#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/tactic.hpp"
#include "compiler/plan/plan.hpp"
#include "cuda/memory.hpp"
#include "engine/vendor/call.hpp"
#include "framejet/error.hpp"

namespace framejet {

/// A tactic that is ready to run: its kernel is loaded and its tensors have addresses.
struct Launch {
  Tactic tactic;  ///< Without its slots, which would keep the host's weights alive.
  std::shared_ptr<const cuda::Kernel> kernel;
  std::shared_ptr<const cuda::DeviceBuffer> tables;
  KernelArguments arguments;
  std::vector<cuda::TensorMap> maps;
  LibraryCall library_call;  ///< Replaces the kernel from `min_library_batch` on.
  int min_library_batch = INT32_MAX;
  bool starts_late = false;  ///< Never use programmatic dependent launch.

  std::string name(int batch) const {
    return batch >= min_library_batch ? library_call.name : tactic.name();
  }
  void enqueue(cuda::Stream& stream, int batch, bool may_start_early,
               bool runs_backwards = false) const;
};

/// The average time of a launch among back-to-back repeats, as in a network.
double time_launch_ms(const Launch& launch, cuda::Stream& stream, int batch, bool starts_early);

/// Kernels run faster on zeros than on real data, so they are timed on random float16 values. Pairs
/// of these are finite as float32 too.
void fill_with_noise(cuda::Stream& stream, const cuda::DeviceBuffer& memory);

/// Thrown before allocating, when packed weights would exceed the memory limit.
struct TablesTooLarge : Error {
  explicit TablesTooLarge(std::int64_t needed)
      : Error("the weights need {} bytes of GPU memory", needed), bytes(needed) {}

  std::int64_t bytes;
};

/// Compiles tactics and binds them to one arena. Launches with the same source share a kernel.
class Linker {
 public:
  Linker(cuda::Stream& stream, const Plan& plan, std::byte* arena, int capacity,
         std::int64_t table_room_bytes)
      : stream_(stream),
        plan_(plan),
        arena_(arena),
        capacity_(capacity),
        table_room_bytes_(table_room_bytes) {}

  /// Compiles the new tactics on all cores. Call this before `link`.
  void compile(std::span<const Tactic* const> tactics);
  /// Returns a launch for each tactic. Tables are packed in parallel, once each, into one
  /// allocation. Throws TablesTooLarge if that would exceed `table_room_bytes`.
  std::vector<Launch> link(std::span<const Tactic* const> tactics);
  /// Gives the launch's blocks at least this much shared memory.
  void reserve(Launch& launch, int shared_bytes);
  /// Keeps the cubins that are currently loaded in the CodeCache, for writing an engine file.
  void keep_loaded_kernels() const;
  std::byte* address(ValueId value) const { return arena_ + plan_.offset_bytes(value, capacity_); }

 private:
  struct Compiled {
    std::string key;
    std::string code;
    std::map<int, std::weak_ptr<const cuda::Kernel>> loaded;  ///< By bytes of shared memory.
  };

  std::shared_ptr<const cuda::Kernel> load(const Tactic& tactic);

  cuda::Stream& stream_;
  const Plan& plan_;
  std::byte* arena_;
  int capacity_;
  std::int64_t table_room_bytes_;
  std::map<std::string, Compiled> kernels_;  ///< By source.
};

}  // namespace framejet
