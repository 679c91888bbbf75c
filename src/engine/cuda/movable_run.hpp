#pragma once

// A CUDA graph fixes its kernels' addresses, but a caller's tensors move from call to call. So the
// few steps that touch ports (inputs and outputs) launch eagerly, around a graph of the rest.

#include <optional>
#include <span>
#include <vector>

#include "engine/cuda/schedule.hpp"

namespace framejet {

/// The ports that a step's launch uses. Inputs are numbered first, then outputs.
struct PortUses {
  bool has_launch = true;
  std::vector<int> ports;
  std::vector<int> fixed_ports;  ///< Their address is fixed in a library call or a tensor map.
};

enum class RunPhase { kBefore, kCaptured, kAfter };

struct RunSplit {
  std::vector<bool> is_movable;  ///< By port.
  std::vector<RunPhase> phases;  ///< By step.
};

/// Reading or writing a caller's tensor in mid-network forces all later steps out of the CUDA
/// graph. Beyond this many eager launches, copying the tensor is cheaper.
inline constexpr int kMaxEagerLaunches = 16;

/// Assigns phases so that no step runs in an earlier phase than a step that it depends on.
RunSplit split_run(std::span<const Step> steps, std::span<const PortUses> uses, int port_count);

/// The network at one batch size, for inputs and outputs that may lie outside the arena.
class MovableRun {
 public:
  /// The size of the kernels' vector accesses.
  static constexpr std::size_t kAlignmentBytes = 16;

  /// `ports` gives the first item of each port in the arena.
  MovableRun(cuda::Stream& stream, Dispatcher& dispatcher, const Schedule& schedule, int batch,
             std::span<const std::span<const std::byte>> ports);

  bool can_move(std::size_t port, const void* address) const;
  /// Each address must be the port's place in the arena, or one that `can_move` accepts.
  void enqueue(cuda::Stream& stream, std::span<const std::byte* const> addresses);

 private:
  struct PortSlot {
    int slot = 0;
    int port = 0;
    std::ptrdiff_t offset_bytes = 0;
  };
  struct EagerLaunch {
    Launch launch;
    std::vector<PortSlot> slots;
  };

  static std::vector<PortSlot> find_slots(const Launch& launch,
                                          std::span<const std::span<const std::byte>> ports);

  int batch_;
  std::vector<bool> is_movable_;
  std::vector<EagerLaunch> before_;
  std::optional<cuda::CudaGraph> cuda_graph_;
  std::vector<EagerLaunch> after_;
};

}  // namespace framejet
