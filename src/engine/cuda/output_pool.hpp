#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "framejet/gpu_tensor.hpp"

namespace framejet {

/// A thread-safe, stream-ordered pool for GpuTensors. A block returns while streams may still use
/// it, and its next user waits for them on the GPU. The pool lives until its last tensor is freed.
class OutputPool : public std::enable_shared_from_this<OutputPool> {
 public:
  explicit OutputPool(std::shared_ptr<cuda::Gpu> gpu) : gpu_(std::move(gpu)) {}
  OutputPool(const OutputPool&) = delete;
  OutputPool& operator=(const OutputPool&) = delete;
  ~OutputPool();

  /// The memory is not cleared. Work queued on `stream` from now on may use it.
  GpuTensor take(const TensorType& type, CudaStream stream);

 private:
  friend class GpuTensor;
  friend class GpuTensor::Memory;

  struct Block {
    cuda::DeviceBuffer buffer;
    CudaStream stream = nullptr;  ///< The stream that the block was last taken for.
    std::vector<cuda::Event> last_uses;
  };

  std::shared_ptr<cuda::Gpu> gpu_;
  std::mutex mutex_;
  std::list<Block> idle_;
};

}  // namespace framejet
