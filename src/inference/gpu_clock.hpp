#pragma once

#include <cstdint>
#include <memory>

#include "cuda/kernel.hpp"
#include "cuda/source.hpp"

namespace framejet {

cuda::Source clock_source();

/// Takes timestamps inside a CUDA graph, where timed events do not work. Each is one tiny kernel.
class GpuClock {
 public:
  explicit GpuClock(const std::shared_ptr<cuda::Gpu>& gpu);

  /// Writes the time to pinned or device memory once the stream's earlier work is done.
  void enqueue_timestamp(cuda::Stream& stream, std::int64_t* nanoseconds) const;

 private:
  cuda::Kernel kernel_;
};

}  // namespace framejet
