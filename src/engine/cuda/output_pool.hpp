#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "framejet/gpu_tensor.hpp"

namespace framejet {

/// The memory of GpuTensors. It takes a block back while streams still use it, and whoever gets
/// that next waits for them on the GPU. It lives until its last tensor goes. Any thread may call
/// it.
class OutputPool : public std::enable_shared_from_this<OutputPool> {
 public:
  explicit OutputPool(std::shared_ptr<cuda::Gpu> gpu) : gpu_(std::move(gpu)) {}
  OutputPool(const OutputPool&) = delete;
  OutputPool& operator=(const OutputPool&) = delete;
  ~OutputPool();

  /// Not cleared, and ready for work that is queued on `stream` from now on.
  GpuTensor take(const TensorType& type, CudaStream stream);

 private:
  friend class GpuTensor;
  friend class GpuTensor::Memory;

  struct Block {
    cuda::DeviceBuffer buffer;
    CudaStream stream = nullptr;  ///< The one that it was last taken for.
    std::vector<cuda::Event> last_uses;
  };

  std::shared_ptr<cuda::Gpu> gpu_;
  std::mutex mutex_;
  std::list<Block> idle_;
};

}  // namespace framejet
