#include "core/log.hpp"
#include "cuda/compiler.hpp"
#include "cuda/gpu.hpp"
#include "engine/backend.hpp"
#include "framejet/error.hpp"

namespace framejet {

std::shared_ptr<cuda::Gpu> select_gpu(const Device& device,
                                      const std::vector<std::string>& /*models*/) {
  if (device.kind == Device::Kind::kCpu || device.kind == Device::Kind::kReference) {
    return nullptr;
  }
  const bool is_auto = device.kind == Device::Kind::kAuto;
  try {
    std::shared_ptr<cuda::Gpu> gpu = cuda::Gpu::open(device.index);
    cuda::compiler_info();
    if (is_auto) {
      log::info("running on cuda:{}, {}", device.index, gpu->info().name);
    }
    return gpu;
  } catch (const DeviceError& error) {
    if (!is_auto) {
      throw;
    }
    log::info("running on the CPU: {}", error.what());
    return nullptr;
  }
}

}  // namespace framejet
