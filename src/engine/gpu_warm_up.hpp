#pragma once

#include <future>
#include <memory>

#include "cuda/gpu.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// Starts CUDA on another thread, since that takes about as long as loading a large model. A
/// failure is ignored here: select_gpu meets it again and reports it.
class GpuWarmUp {
 public:
  explicit GpuWarmUp(const Device& device) {
    if (device.kind == Device::Kind::kAuto || device.kind == Device::Kind::kCuda) {
      gpu_ = std::async(std::launch::async, cuda::Gpu::open, device.index);
    }
  }

  /// The context stays open until this object is destroyed.
  void wait() const {
    if (gpu_.valid()) {
      gpu_.wait();
    }
  }

 private:
  std::future<std::shared_ptr<cuda::Gpu>> gpu_;
};

}  // namespace framejet
