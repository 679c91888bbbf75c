#include "cuda/driver.hpp"

#include "base/library.hpp"
#include "framejet/error.hpp"

namespace framejet::cuda {
namespace {

constexpr int kOldestVersion = 12000;

const char* describe(const Driver& api, Status status) {
  const char* text = nullptr;
  return api.error_string(status, &text) == Status::kSuccess ? text : "unknown error";
}

void bind_all(const Library& library, Driver& api) {
  library.bind(api.init, "cuInit");
  library.bind(api.error_string, "cuGetErrorString");
  library.bind(api.device_count, "cuDeviceGetCount");
  library.bind(api.get_device, "cuDeviceGet");
  library.bind(api.device_name, "cuDeviceGetName");
  library.bind(api.device_memory, "cuDeviceTotalMem_v2");
  library.bind(api.device_attribute, "cuDeviceGetAttribute");
  library.bind(api.context_state, "cuDevicePrimaryCtxGetState");
  library.bind(api.set_context_flags, "cuDevicePrimaryCtxSetFlags_v2");
  library.bind(api.retain_context, "cuDevicePrimaryCtxRetain");
  library.bind(api.release_context, "cuDevicePrimaryCtxRelease_v2");
  library.bind(api.push_context, "cuCtxPushCurrent_v2");
  library.bind(api.pop_context, "cuCtxPopCurrent_v2");
  library.bind(api.memory_info, "cuMemGetInfo_v2");
  library.bind(api.allocate, "cuMemAlloc_v2");
  library.bind(api.free, "cuMemFree_v2");
  library.bind(api.allocate_pinned, "cuMemHostAlloc");
  library.bind(api.free_pinned, "cuMemFreeHost");
  library.bind(api.copy, "cuMemcpyAsync");
  library.bind(api.copy_2d, "cuMemcpy2DAsync_v2");
  library.bind(api.fill, "cuMemsetD8Async");
  library.bind(api.priority_range, "cuCtxGetStreamPriorityRange");
  library.bind(api.create_stream, "cuStreamCreateWithPriority");
  library.bind(api.destroy_stream, "cuStreamDestroy_v2");
  library.bind(api.synchronize_stream, "cuStreamSynchronize");
  library.bind(api.wait_for_event, "cuStreamWaitEvent");
  library.bind(api.create_event, "cuEventCreate");
  library.bind(api.destroy_event, "cuEventDestroy_v2");
  library.bind(api.record_event, "cuEventRecord");
  library.bind(api.query_event, "cuEventQuery");
  library.bind(api.synchronize_event, "cuEventSynchronize");
  library.bind(api.elapsed_ms, "cuEventElapsedTime");
  library.bind(api.load_module, "cuModuleLoadData");
  library.bind(api.unload_module, "cuModuleUnload");
  library.bind(api.get_function, "cuModuleGetFunction");
  library.bind(api.set_function_attribute, "cuFuncSetAttribute");
  library.bind(api.launch, "cuLaunchKernelEx");
  library.bind(api.count_clusters, "cuOccupancyMaxActiveClusters");
  library.bind(api.encode_tiled_map, "cuTensorMapEncodeTiled");
  library.bind(api.encode_im2col_map, "cuTensorMapEncodeIm2col");
  library.bind(api.begin_capture, "cuStreamBeginCapture_v2");
  library.bind(api.end_capture, "cuStreamEndCapture");
  library.bind(api.destroy_graph, "cuGraphDestroy");
  library.bind(api.instantiate_graph, "cuGraphInstantiateWithFlags");
  library.bind(api.destroy_executable, "cuGraphExecDestroy");
  library.bind(api.launch_graph, "cuGraphLaunch");
}

Driver load_driver() {
  const std::string names[] = {"libcuda.so.1"};
  const Library library =
      Library::open("the NVIDIA driver", names, "a GPU needs driver 525 or newer");
  Driver api{};
  library.bind(api.version, "cuDriverGetVersion");
  int version = 0;
  if (api.version(&version) != Status::kSuccess || version < kOldestVersion) {
    throw DeviceError(
        "the NVIDIA driver offers CUDA {}.{}; install driver 525 or newer for CUDA 12",
        version / 1000, version % 1000 / 10);
  }
  bind_all(library, api);
  if (const Status status = api.init(0); status != Status::kSuccess) {
    throw DeviceError("cannot start the NVIDIA driver: {}", describe(api, status));
  }
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver kDriver = load_driver();
  return kDriver;
}

void check(Status status, std::string_view action) {
  if (status != Status::kSuccess) {
    throw DeviceError("cannot {}: {}", action, describe(driver(), status));
  }
}

}  // namespace framejet::cuda
