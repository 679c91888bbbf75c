#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "framejet/tensor.hpp"

struct CUstream_st;

namespace framejet {

/// A `cudaStream_t` or `CUstream` of a GPU's primary context, which is the one that CUDA's runtime,
/// PyTorch and CuPy use. Null is the legacy default stream. `cudaStreamPerThread` means the default
/// stream of the thread that calls framejet.
using CudaStream = CUstream_st*;

/// A read-only view of the caller's array, on the host or on a GPU.
///
/// On a GPU, the read is ordered on `stream` like a kernel launch: after the work that was queued
/// before the call, and before the work that is queued after the call returns. So the caller may
/// refill or free the memory on that stream at once, without synchronising.
struct TensorView {
  TensorType type;
  const void* data = nullptr;  ///< The element whose indices are all 0.
  /// Strides in elements, which may be 0 or negative. If empty, the array is dense and row-major.
  std::vector<std::int64_t> strides;
  std::optional<int> gpu;  ///< The index of the GPU that holds the array. If empty, the host.
  CudaStream stream = nullptr;
  /// Keeps alive memory whose release is not ordered on `stream`. framejet holds this until it has
  /// read the array, and may release it on any thread.
  std::shared_ptr<const void> owner;
};

}  // namespace framejet
