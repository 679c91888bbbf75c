#include "tools/roofline.hpp"

#include <algorithm>

#include "cuda/memory.hpp"
#include "tools/layer_cost.hpp"

namespace framejet {
namespace {

/// Times large copies, and counts both the bytes read and the bytes written.
double measure_bytes_per_ms(cuda::Stream& stream) {
  // Far larger than any L2 cache.
  const auto bytes = static_cast<std::size_t>(
      std::min<std::int64_t>(256 << 20, stream.gpu()->free_memory_bytes() / 4));
  const cuda::DeviceBuffer memory(stream.gpu(), 2 * bytes);
  std::vector<cuda::Event> events;
  for (int i = 0; i < 5; ++i) {
    stream.copy(memory.data(), memory.data() + bytes, bytes);
    stream.record(events.emplace_back(stream.gpu(), cuda::Event::Kind::kTimed));
  }
  return 2.0 * bytes * (events.size() - 1) / events.back().ms_since(events.front());
}

/// For one SM, with FP32 accumulation. GeForce cards reach half of the tensor cores' figure.
int multiply_adds_per_clock(int architecture, Precision precision) {
  if (precision == Precision::kFp32 || (precision == Precision::kTf32 && architecture < 80)) {
    return architecture <= 80 ? 64 : 128;
  }
  const int fp16 = architecture == 80 || architecture == 87    ? 1024
                   : architecture == 90                        ? 2048
                   : architecture >= 100 && architecture < 120 ? 4096
                                                               : 512;
  return precision == Precision::kInt8 ? 2 * fp16
                                       : (precision == Precision::kFp16 ? fp16 : fp16 / 2);
}

}  // namespace

std::vector<double> roofline_ms(const Plan& plan, int batch, cuda::Stream& stream) {
  const cuda::GpuInfo& gpu = stream.gpu()->info();
  const double bytes_per_ms = measure_bytes_per_ms(stream);
  std::vector<double> roofline;
  for (const Step& step : plan.steps) {
    const double peak_per_ms = 1.0 * gpu.clock_khz * gpu.multiprocessors *
                               multiply_adds_per_clock(gpu.architecture, step.precision);
    const double products = 1.0 * batch * multiply_adds(plan.graph, plan.graph.nodes[step.node]);
    roofline.push_back(
        std::max(min_traffic_bytes(plan, step, batch) / bytes_per_ms, products / peak_per_ms));
  }
  return roofline;
}

}  // namespace framejet
