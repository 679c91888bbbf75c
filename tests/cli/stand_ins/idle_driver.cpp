// A CUDA driver whose GPU runs no kernel. Its memory is the host's, and its timings are random.
// That is enough to show what a build compiles, keeps and allocates, on a machine without a GPU.
//
// $IDLE_LARGEST_BYTES limits each allocation. After $IDLE_LAUNCHES graphs, the GPU fails for good.
// After $IDLE_CROWDED graphs, another program stalls it once and takes all its free memory.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>

#include "cuda/driver.hpp"

namespace {

using framejet::cuda::DeviceAttribute;

template <typename Value>
int give(Value* place, Value value) {
  *place = value;
  return 0;
}

int give_handle(void** handle) { return give<void*>(handle, handle); }

constexpr int kOutOfMemory = 2;
constexpr int kLaunchFailed = 719;

std::size_t limit_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : SIZE_MAX;
}

std::atomic<std::size_t> launches = 0;

int health() { return launches > limit_in("IDLE_LAUNCHES") ? kLaunchFailed : 0; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are the driver's names.
extern "C" {

int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuGetErrorString(int status, const char** text) {
  return give<const char*>(text,
                           status == kOutOfMemory ? "out of memory" : "the idle driver refuses");
}
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceTotalMem_v2(std::size_t* bytes) { return give(bytes, std::size_t{8} << 30); }

int cuDeviceGetName(char* name, int capacity) {
  const char* chosen = std::getenv("IDLE_GPU");
  std::snprintf(name, capacity, "%s", chosen != nullptr ? chosen : "Idle GPU");
  return 0;
}

int cuDeviceGetAttribute(int* value, DeviceAttribute attribute) {
  switch (attribute) {
    case DeviceAttribute::kCapabilityMajor:
      return give(value, 9);
    case DeviceAttribute::kMultiprocessors:
      return give(value, 132);
    case DeviceAttribute::kMaxSharedBytesPerBlock:
      return give(value, 227 << 10);
    default:
      return give(value, 0);
  }
}

int cuMemHostAlloc(void** address, std::size_t bytes) {
  return give(address, std::calloc(bytes, 1));
}
int cuMemAlloc_v2(void** address, std::size_t bytes) {
  const bool fits = bytes <= limit_in("IDLE_LARGEST_BYTES") && launches < limit_in("IDLE_CROWDED");
  return fits ? cuMemHostAlloc(address, bytes) : kOutOfMemory;
}

int cuMemFree_v2(void* address) {
  std::free(address);
  return 0;
}
int cuMemFreeHost(void* address) { return cuMemFree_v2(address); }

int cuMemcpyAsync(void* to, const void* from, std::size_t bytes) {
  std::memmove(to, from, bytes);
  return 0;
}

int cuMemsetD8Async(void* to, unsigned char value, std::size_t bytes) {
  std::memset(to, value, bytes);
  return 0;
}

int cuEventElapsedTime(float* ms) {
  std::random_device random;
  return give(ms, std::uniform_real_distribution<float>(1, 2)(random));
}

int cuModuleLoadData(void** module, const char* code) {
  const bool is_ptx = std::memcmp(code, "//\n", 3) == 0;
  return is_ptx || std::memcmp(code, "\177ELF", 4) == 0 ? give_handle(module) : 1;
}

int cuGraphLaunch() {
  if (++launches == limit_in("IDLE_CROWDED")) {
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
  return health();
}
int cuEventSynchronize() { return health(); }
int cuEventQuery() { return health(); }
int cuMemGetInfo_v2() { return health(); }

// NVRTC asks any driver that it finds for its private tables.
int cuGetExportTable() { return 1; }

#define GIVES_A_HANDLE(name) \
  int name(void** handle) { return give_handle(handle); }
GIVES_A_HANDLE(cuStreamCreateWithPriority)
GIVES_A_HANDLE(cuEventCreate)
GIVES_A_HANDLE(cuGraphInstantiateWithFlags)

#define DOES_NOTHING(name) \
  int name() { return 0; }
DOES_NOTHING(cuInit)
DOES_NOTHING(cuDeviceGet)
DOES_NOTHING(cuDevicePrimaryCtxGetState)
DOES_NOTHING(cuDevicePrimaryCtxSetFlags_v2)
DOES_NOTHING(cuDevicePrimaryCtxRetain)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuCtxPushCurrent_v2)
DOES_NOTHING(cuCtxPopCurrent_v2)
DOES_NOTHING(cuMemcpy2DAsync_v2)
DOES_NOTHING(cuCtxGetStreamPriorityRange)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamWaitEvent)
DOES_NOTHING(cuEventDestroy_v2)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuModuleUnload)
DOES_NOTHING(cuModuleGetFunction)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuLaunchKernelEx)
DOES_NOTHING(cuOccupancyMaxActiveClusters)
DOES_NOTHING(cuTensorMapEncodeTiled)
DOES_NOTHING(cuTensorMapEncodeIm2col)
DOES_NOTHING(cuStreamBeginCapture_v2)
DOES_NOTHING(cuStreamEndCapture)
DOES_NOTHING(cuGraphDestroy)
DOES_NOTHING(cuGraphExecDestroy)

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
