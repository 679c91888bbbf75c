#include "inference/gpu_clock.hpp"

#include "preprocess/device_code.hpp"

namespace framejet {

cuda::Source clock_source() {
  return {"#include \"inference/clock_kernel.cuh\"\n", inference_device_headers()};
}

GpuClock::GpuClock(const std::shared_ptr<cuda::Gpu>& gpu)
    : kernel_(gpu, machine_code(clock_source(), *gpu), "read_clock") {}

void GpuClock::enqueue_timestamp(cuda::Stream& stream, std::int64_t* nanoseconds) const {
  kernel_.launch(stream, {}, nanoseconds);
}

}  // namespace framejet
