#pragma once

#include <cstdint>
#include <memory>

#include "cuda/kernel.hpp"
#include "cuda/machine_code.hpp"
#include "cuda/source.hpp"

namespace framejet {

std::span<const cuda::Header> inference_device_headers();

inline cuda::Source clock_source() {
  return {"#include \"inference/clock_kernel.cuh\"\n", inference_device_headers()};
}

/// Takes timestamps inside a CUDA graph, where timed events do not work. Each is one tiny kernel.
class GpuClock {
 public:
  explicit GpuClock(const std::shared_ptr<cuda::Gpu>& gpu)
      : kernel_(gpu, machine_code(clock_source(), *gpu), "read_clock") {}

  /// Writes the time to pinned or device memory once the stream's earlier work is done.
  void enqueue_timestamp(cuda::Stream& stream, std::int64_t* nanoseconds) const {
    kernel_.launch(stream, {}, nanoseconds);
  }

 private:
  cuda::Kernel kernel_;
};

}  // namespace framejet
