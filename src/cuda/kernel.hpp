#pragma once

#include <array>
#include <string>

#include "cuda/stream.hpp"

namespace framejet::cuda {

struct Grid {
  std::array<unsigned, 3> blocks{1, 1, 1};
  std::array<unsigned, 3> threads{1, 1, 1};
  int cluster_blocks = 1;  ///< The cluster size along x. Above 1 needs Hopper or later.
  /// Programmatic dependent launch, on Hopper and later: the kernel may start before the previous
  /// one ends, and must run `griddepcontrol.wait` before it touches other kernels' data.
  bool starts_early = false;
};

/// One `extern "C"` kernel, loaded from a cubin.
class Kernel {
 public:
  Kernel() = default;
  /// `shared_bytes` is the dynamic shared memory of each block.
  Kernel(std::shared_ptr<Gpu> gpu, const std::string& code, const char* name, int shared_bytes = 0);

  /// The `arguments` must have exactly the types of the kernel's parameters.
  template <typename... Arguments>
  void launch(Stream& stream, const Grid& grid, const Arguments&... arguments) const {
    const void* addresses[] = {&arguments...};
    launch_with(stream, grid, const_cast<void**>(addresses));
  }

  /// How many of the grid's clusters the GPU runs at once. Each must fit in one group of SMs.
  int resident_clusters(const Grid& grid) const;

 private:
  using Attributes = std::array<LaunchAttribute, 2>;

  /// The result points into `attributes`.
  LaunchConfig configure(const Grid& grid, Attributes& attributes) const;
  void launch_with(Stream& stream, const Grid& grid, void** arguments) const;

  Handle<CUmod_st*, &Driver::unload_module> module_;
  CUfunc_st* function_ = nullptr;
  int shared_bytes_ = 0;
};

}  // namespace framejet::cuda
