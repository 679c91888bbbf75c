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
  cuda::TensorMap map;       ///< If the tactic has a walk.
  LibraryCall library_call;  ///< It runs in the kernel's place, from the least batch on.
  int min_library_batch = INT32_MAX;
  bool starts_late = false;  ///< Even where it may start early.

  std::string name(int batch) const {
    return batch >= min_library_batch ? library_call.name : tactic.name();
  }
  void enqueue(cuda::Stream& stream, int batch, bool may_start_early,
               bool runs_backwards = false) const;
};

/// The time of one launch among others like it, as in a network.
double time_launch_ms(const Launch& launch, cuda::Stream& stream, int batch, bool starts_early);

/// Kernels run faster on zeros than on real data, so they are timed on this. Read as float32, pairs
/// of these numbers are finite too.
void fill_with_noise(cuda::Stream& stream, const cuda::DeviceBuffer& memory);

/// Thrown before the tables are allocated.
struct TablesTooLarge : Error {
  explicit TablesTooLarge(std::int64_t needed)
      : Error("the weights need {} bytes of GPU memory", needed), bytes(needed) {}

  std::int64_t bytes;
};

/// Turns tactics into launches in one arena. Those that need the same kernel share it, for as long
/// as any of them lives.
class Linker {
 public:
  Linker(cuda::Stream& stream, const Plan& plan, std::byte* arena, int capacity,
         std::int64_t table_room_bytes)
      : stream_(stream),
        plan_(plan),
        arena_(arena),
        capacity_(capacity),
        table_room_bytes_(table_room_bytes) {}

  /// Compiles on all cores what is not yet compiled. It must come before `link`.
  void compile(std::span<const Tactic* const> tactics);
  /// A launch for each choice. Their tables are packed on all cores, once each, and share one
  /// allocation. Throws TablesTooLarge if that would be past the room.
  std::vector<Launch> link(std::span<const Tactic* const> tactics);
  /// Gives the launch's blocks at least this much shared memory.
  void reserve(Launch& launch, int shared_bytes);
  /// Keeps the machine code that is loaded now in the GPU's cache, for an engine file.
  void keep_loaded_kernels() const;
  std::byte* address(ValueId value) const { return arena_ + plan_.offset_bytes(value, capacity_); }

 private:
  struct Compiled {
    std::string key;
    std::string code;
    std::map<int, std::weak_ptr<const cuda::Kernel>> loaded;  ///< By shared memory.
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
