#pragma once

#include <future>
#include <memory>

#include "cuda/gpu.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// Opens the CUDA context on another thread, which takes about as long as loading a large model,
/// and holds it until destroyed. A failure is left for select_gpu to report.
class GpuWarmUp {
 public:
  explicit GpuWarmUp(const Device& device) {
    if (device.kind == Device::Kind::kAuto || device.kind == Device::Kind::kCuda) {
      gpu_ = std::async(std::launch::async, cuda::Gpu::open, device.index);
    }
  }

  void wait() const {
    if (gpu_.valid()) {
      gpu_.wait();
    }
  }

 private:
  std::future<std::shared_ptr<cuda::Gpu>> gpu_;
};

}  // namespace framejet
