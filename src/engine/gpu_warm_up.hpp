#pragma once

#include <future>
#include <memory>

#include "cuda/gpu.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// CUDA takes about as long to start as a large model to load, so it does that on another thread.
/// A failure is left for select_gpu to meet again, and to report.
class GpuWarmUp {
 public:
  explicit GpuWarmUp(const Device& device) {
    if (device.kind == Device::Kind::kAuto || device.kind == Device::Kind::kCuda) {
      gpu_ = std::async(std::launch::async, cuda::Gpu::open, device.index);
    }
  }

  /// The context then stays open for as long as this lives.
  void wait() const {
    if (gpu_.valid()) {
      gpu_.wait();
    }
  }

 private:
  std::future<std::shared_ptr<cuda::Gpu>> gpu_;
};

}  // namespace framejet
