#pragma once

// The subset of the CUDA driver API that we call, declared here so that building needs no CUDA
// toolkit. The handle types are the toolkit's own, so they mix with FFmpeg's.

#include <cstddef>
#include <cstdint>
#include <string_view>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;

namespace framejet::cuda {

enum class [[nodiscard]] Status : int{kSuccess = 0, kOutOfMemory = 2, kNotReady = 600};

enum class DeviceAttribute : int {
  kClockKhz = 13,
  kMultiprocessors = 16,
  kIntegrated = 18,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kMaxSharedBytesPerBlock = 97,
};

enum class FunctionAttribute : int { kMaxDynamicSharedBytes = 8 };

/// CUlaunchAttribute.
struct LaunchAttribute {
  static constexpr int kClusterBlocks = 4;
  static constexpr int kDependentLaunch = 6;

  int id = 0;
  alignas(8) int value[16] = {};
};

/// CUlaunchConfig.
struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  CUstream_st* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// CUDA_MEMCPY2D.
struct Copy2d {
  struct Side {
    static constexpr int kUnified = 4;  ///< CU_MEMORYTYPE_UNIFIED

    std::size_t x_bytes = 0;
    std::size_t y = 0;
    int memory_type = kUnified;
    const void* host = nullptr;
    const void* address = nullptr;
    void* array = nullptr;
    std::size_t pitch_bytes = 0;
  };

  Side from;
  Side to;
  std::size_t width_bytes = 0;
  std::size_t height = 0;
};

/// Pointers stand in for CUdeviceptr, which 64-bit systems pass in the same way.
struct Driver {
  Status (*init)(unsigned flags);
  Status (*version)(int* version);
  Status (*error_string)(Status status, const char** text);

  Status (*device_count)(int* count);
  Status (*get_device)(int* device, int index);
  Status (*device_name)(char* name, int capacity, int device);
  Status (*device_memory)(std::size_t* bytes, int device);
  Status (*device_attribute)(int* value, DeviceAttribute attribute, int device);

  Status (*context_state)(int device, unsigned* flags, int* active);
  Status (*set_context_flags)(int device, unsigned flags);
  Status (*retain_context)(CUctx_st** context, int device);
  Status (*release_context)(int device);
  Status (*push_context)(CUctx_st* context);
  Status (*pop_context)(CUctx_st** context);

  Status (*memory_info)(std::size_t* free_bytes, std::size_t* total_bytes);
  Status (*allocate)(void** address, std::size_t bytes);
  Status (*free)(void* address);
  Status (*allocate_pinned)(void** address, std::size_t bytes, unsigned flags);
  Status (*free_pinned)(void* address);
  Status (*copy)(void* to, const void* from, std::size_t bytes, CUstream_st* stream);
  Status (*copy_2d)(const Copy2d* copy, CUstream_st* stream);
  Status (*fill)(void* to, unsigned char value, std::size_t bytes, CUstream_st* stream);

  Status (*priority_range)(int* least, int* greatest);
  Status (*create_stream)(CUstream_st** stream, unsigned flags, int priority);
  Status (*destroy_stream)(CUstream_st* stream);
  Status (*synchronize_stream)(CUstream_st* stream);
  Status (*wait_for_event)(CUstream_st* stream, CUevent_st* event, unsigned flags);

  Status (*create_event)(CUevent_st** event, unsigned flags);
  Status (*destroy_event)(CUevent_st* event);
  Status (*record_event)(CUevent_st* event, CUstream_st* stream);
  Status (*query_event)(CUevent_st* event);
  Status (*synchronize_event)(CUevent_st* event);
  Status (*elapsed_ms)(float* ms, CUevent_st* start, CUevent_st* end);

  Status (*load_module)(CUmod_st** module, const void* image);
  Status (*unload_module)(CUmod_st* module);
  Status (*get_function)(CUfunc_st** function, CUmod_st* module, const char* name);
  Status (*set_function_attribute)(CUfunc_st* function, FunctionAttribute attribute, int value);
  Status (*launch)(const LaunchConfig* config, CUfunc_st* function, void** arguments, void** extra);
  Status (*count_clusters)(int* clusters, CUfunc_st* function, const LaunchConfig* config);
  Status (*encode_tiled_map)(void* map, int element, unsigned rank, const void* address,
                             const std::uint64_t* extents, const std::uint64_t* strides_bytes,
                             const int* box, const int* strides, int interleave, int swizzle,
                             int l2_promotion, int fill);
  Status (*encode_im2col_map)(void* map, int element, unsigned rank, const void* address,
                              const std::uint64_t* extents, const std::uint64_t* strides_bytes,
                              const int* lower_corner, const int* upper_corner, int channels,
                              int pixels, const int* strides, int interleave, int swizzle,
                              int l2_promotion, int fill);

  Status (*begin_capture)(CUstream_st* stream, int mode);
  Status (*end_capture)(CUstream_st* stream, CUgraph_st** graph);
  Status (*destroy_graph)(CUgraph_st* graph);
  Status (*instantiate_graph)(CUgraphExec_st** executable, CUgraph_st* graph, std::uint64_t flags);
  Status (*destroy_executable)(CUgraphExec_st* executable);
  Status (*launch_graph)(CUgraphExec_st* executable, CUstream_st* stream);
};

/// Loads and starts the driver on first use. Throws DeviceError if there is none, or no GPU.
const Driver& driver();

/// On failure, throws a DeviceError that reads "cannot <action>: <the driver's message>".
void check(Status status, std::string_view action);

}  // namespace framejet::cuda
