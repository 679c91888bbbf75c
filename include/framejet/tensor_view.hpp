#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "framejet/tensor.hpp"

struct CUstream_st;

namespace framejet {

/// A `cudaStream_t` or `CUstream` of a GPU's primary context, which is the one that CUDA's runtime,
/// PyTorch and CuPy use. Null is the legacy default stream. `cudaStreamPerThread` means that of the
/// thread that hands it to framejet.
using CudaStream = CUstream_st*;

/// An array in memory that is someone else's, on the host or on a GPU. framejet only reads it.
///
/// On a GPU it is read as a kernel on `stream` would read it: after what is queued there when the
/// view is handed over, and before what is queued there once that call has returned. So its memory
/// may be refilled or freed in that stream's order at once, with no wait on the host.
struct TensorView {
  TensorType type;
  const void* data = nullptr;  ///< The element whose indices are all 0.
  /// In elements, and they may be 0 or negative. If empty: dense and row-major.
  std::vector<std::int64_t> strides;
  std::optional<int> gpu;  ///< Which GPU holds it. If empty: the host.
  CudaStream stream = nullptr;
  /// For memory that is not freed in the order of `stream`. It is kept until the reading is done,
  /// and any thread may then drop it.
  std::shared_ptr<const void> owner;
};

}  // namespace framejet
