#pragma once

// A CUDA graph holds its kernels' addresses, and a caller's tensors lie somewhere else at each
// call. So the few steps that touch the ports are launched by themselves, around a graph of the
// rest.

#include <optional>
#include <span>
#include <vector>

#include "engine/cuda/schedule.hpp"

namespace framejet {

/// How a step's launch uses the ports. The inputs are numbered first, and then the outputs.
struct PortUses {
  bool has_launch = true;
  std::vector<int> ports;
  std::vector<int> fixed_ports;  ///< Those whose address a library or a tensor map has taken in.
};

enum class RunPhase { kBefore, kCaptured, kAfter };

struct RunSplit {
  std::vector<bool> is_movable;  ///< By port.
  std::vector<RunPhase> phases;  ///< By step.
};

/// A port that is used in mid-network takes all later steps out of the graph. Past this many
/// launches, copying it is cheaper.
inline constexpr int kMaxEagerLaunches = 16;

/// No step is in an earlier phase than one that it waits for.
RunSplit split_run(std::span<const Step> steps, std::span<const PortUses> uses, int port_count);

/// The network at one batch size, for inputs and outputs that may lie outside the arena.
class MovableRun {
 public:
  /// Kernels move vectors of this size.
  static constexpr std::size_t kAlignmentBytes = 16;

  /// `ports` are the places of their first items in the arena.
  MovableRun(cuda::Stream& stream, Dispatcher& dispatcher, const Schedule& schedule, int batch,
             std::span<const std::span<const std::byte>> ports);

  bool can_move(std::size_t port, const void* address) const;
  /// Each of the `addresses` is the port's place in the arena, or one that it can move to.
  void enqueue(cuda::Stream& stream, std::span<const std::byte* const> addresses);

 private:
  /// A kernel's argument that points into a port.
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
