#include "power/sensor.hpp"

#include <array>
#include <cstdint>

#include "base/library.hpp"
#include "cuda/driver.hpp"
#include "framejet/error.hpp"

namespace framejet::cuda {
namespace {

/// Each of these NVML functions returns 0 on success.
struct Nvml {
  using Device = void*;
  struct Percentages {
    unsigned kernels;
    unsigned memory;
  };
  /// nvmlMemory_v2_t, which leaves what the driver reserves out of `used`, as nvidia-smi does.
  struct Memory {
    unsigned version = sizeof(Memory) | 2U << 24;
    std::uint64_t total = 0;
    std::uint64_t reserved = 0;
    std::uint64_t free = 0;
    std::uint64_t used = 0;
  };

  int (*init)();
  const char* (*error_string)(int status);
  int (*find_device)(const char* uuid, Device* device);
  int (*power)(Device device, unsigned* milliwatts);
  int (*energy)(Device device, std::uint64_t* millijoules);
  int (*temperature)(Device device, int place, unsigned* celsius);
  int (*load)(Device device, Percentages* percentages);
  int (*decoder_load)(Device device, unsigned* percent, unsigned* period_us);
  int (*memory)(Device device, Memory* memory);
};

Nvml load_nvml() {
  const std::string names[] = {"libnvidia-ml.so.1"};
  const Library library = Library::open(
      "NVML", names,
      "it comes with the driver; a container needs `utility` in NVIDIA_DRIVER_CAPABILITIES");
  Nvml api{};
  library.bind(api.init, "nvmlInit_v2");
  library.bind(api.error_string, "nvmlErrorString");
  library.bind(api.find_device, "nvmlDeviceGetHandleByUUID");
  library.bind(api.power, "nvmlDeviceGetPowerUsage");
  library.bind(api.energy, "nvmlDeviceGetTotalEnergyConsumption");
  library.bind(api.temperature, "nvmlDeviceGetTemperature");
  library.bind(api.load, "nvmlDeviceGetUtilizationRates");
  library.bind(api.decoder_load, "nvmlDeviceGetDecoderUtilization");
  library.bind(api.memory, "nvmlDeviceGetMemoryInfo_v2");
  if (const int status = api.init(); status != 0) {
    throw DeviceError("cannot start NVML: {}", api.error_string(status));
  }
  return api;
}

const Nvml& nvml() {
  static const Nvml kNvml = load_nvml();
  return kNvml;
}

/// NVML numbers GPUs in its own order, and knows nothing of CUDA_VISIBLE_DEVICES.
std::string uuid_of_gpu(int index) {
  int device = 0;
  check(driver().get_device(&device, index), "find the GPU");
  // Unlike cuDeviceGetUuid_v2, this names the whole card for a MIG instance.
  Status (*get_uuid)(std::uint8_t * bytes, int device) = nullptr;
  const std::string names[] = {"libcuda.so.1"};
  Library::open("the NVIDIA driver", names, "").bind(get_uuid, "cuDeviceGetUuid");
  std::array<std::uint8_t, 16> bytes{};
  check(get_uuid(bytes.data(), device), "identify the GPU");

  std::string uuid = "GPU";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    uuid += fmt::format("{}{:02x}", starts_group ? "-" : "", bytes[i]);
  }
  return uuid;
}

std::optional<double> read_nvml(Nvml::Device device, Quantity quantity) {
  constexpr int kOnTheDie = 0;
  const Nvml& api = nvml();
  // `number` is a reference because the call that returns `status` fills it in.
  const auto scaled = [](int status, const auto& number, double scale) {
    return status == 0 ? std::optional(scale * number) : std::nullopt;
  };
  unsigned number = 0;
  unsigned period_us = 0;
  std::uint64_t millijoules = 0;
  Nvml::Percentages percentages{};
  Nvml::Memory memory;
  switch (quantity) {
    case Quantity::kWatts:
      return scaled(api.power(device, &number), number, 0.001);
    case Quantity::kJoules:
      return scaled(api.energy(device, &millijoules), millijoules, 0.001);
    case Quantity::kCelsius:
      return scaled(api.temperature(device, kOnTheDie, &number), number, 1);
    case Quantity::kLoad:
      return scaled(api.load(device, &percentages), percentages.kernels, 0.01);
    case Quantity::kDecoderLoad:
      return scaled(api.decoder_load(device, &number, &period_us), number, 0.01);
    case Quantity::kUsedBytes:
      return scaled(api.memory(device, &memory), memory.used, 1);
    case Quantity::kTotalBytes:
      return scaled(api.memory(device, &memory), memory.total, 1);
  }
  return std::nullopt;
}

}  // namespace

Sensor open_nvml_sensor(int index) {
  const std::string uuid = uuid_of_gpu(index);
  Nvml::Device device = nullptr;
  if (const int status = nvml().find_device(uuid.c_str(), &device); status != 0) {
    throw DeviceError("NVML does not know cuda:{}, {}: {}", index, uuid,
                      nvml().error_string(status));
  }
  return {fmt::format("cuda:{}", index),
          [device](Quantity quantity) { return read_nvml(device, quantity); }};
}

}  // namespace framejet::cuda
