#include "engine/cuda/movable_run.hpp"

#include <algorithm>

namespace framejet {
namespace {

/// Returns how many launches are outside the CUDA graph.
int assign_phases(std::span<const Step> steps, std::span<const PortUses> uses, RunSplit& split) {
  using enum RunPhase;
  int eager_launches = 0;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    RunPhase phase = kBefore;
    for (const int earlier : steps[step].after) {
      phase = std::max(phase, split.phases[earlier]);
    }
    const auto moves = [&](int port) -> bool { return split.is_movable[port]; };
    if (std::ranges::any_of(uses[step].ports, moves)) {
      phase = phase == kBefore ? kBefore : kAfter;
    } else if (uses[step].has_launch) {
      phase = std::max(phase, kCaptured);
    }
    split.phases[step] = phase;
    eager_launches += uses[step].has_launch && phase != kCaptured ? 1 : 0;
  }
  return eager_launches;
}

}  // namespace

RunSplit split_run(std::span<const Step> steps, std::span<const PortUses> uses, int port_count) {
  RunSplit split{std::vector<bool>(port_count), std::vector<RunPhase>(steps.size())};
  for (int port = 0; port < port_count; ++port) {
    split.is_movable[port] = std::ranges::none_of(
        uses, [&](const PortUses& use) { return std::ranges::count(use.fixed_ports, port) > 0; });
    if (assign_phases(steps, uses, split) > kMaxEagerLaunches) {
      split.is_movable[port] = false;
    }
  }
  assign_phases(steps, uses, split);
  return split;
}

MovableRun::MovableRun(cuda::Stream& stream, Dispatcher& dispatcher, const Schedule& schedule,
                       int batch, std::span<const std::span<const std::byte>> ports)
    : batch_(batch) {
  const std::span<const Step> steps = dispatcher.steps();
  std::vector<PortUses> uses(steps.size());
  for (int step = 0; step < std::ssize(steps); ++step) {
    const Launch* launch = schedule.find(step);
    if (launch == nullptr) {
      uses[step].has_launch = false;
      continue;
    }
    for (const PortSlot& slot : find_slots(*launch, ports)) {
      const bool is_fixed =
          batch >= launch->min_library_batch || slot.slot < std::ssize(launch->maps);
      (is_fixed ? uses[step].fixed_ports : uses[step].ports).push_back(slot.port);
    }
  }

  const RunSplit split = split_run(steps, uses, static_cast<int>(ports.size()));
  is_movable_ = split.is_movable;
  std::vector<bool> left_out(steps.size(), true);
  for (int step = 0; step < std::ssize(steps); ++step) {
    const Launch* launch = schedule.find(step);
    if (launch == nullptr) {
      continue;
    }
    if (const RunPhase phase = split.phases[step]; phase == RunPhase::kCaptured) {
      left_out[step] = false;
    } else {
      (phase == RunPhase::kBefore ? before_ : after_)
          .push_back({*launch, find_slots(*launch, ports)});
    }
  }
  if (std::ranges::count(left_out, false) > 0) {
    cuda_graph_.emplace(stream, [&] { dispatcher.enqueue(stream, schedule, batch, left_out); });
  }
}

bool MovableRun::can_move(std::size_t port, const void* address) const {
  return is_movable_[port] && reinterpret_cast<std::uintptr_t>(address) % kAlignmentBytes == 0;
}

void MovableRun::enqueue(cuda::Stream& stream, std::span<const std::byte* const> addresses) {
  const auto launch_all = [&](std::vector<EagerLaunch>& launches) {
    for (auto& [launch, slots] : launches) {
      for (const PortSlot& slot : slots) {
        launch.arguments.addresses[slot.slot] = addresses[slot.port] + slot.offset_bytes;
      }
      launch.enqueue(stream, batch_, /*may_start_early=*/false);
    }
  };
  launch_all(before_);
  if (cuda_graph_) {
    cuda_graph_->replay(stream);
  }
  launch_all(after_);
}

std::vector<MovableRun::PortSlot> MovableRun::find_slots(
    const Launch& launch, std::span<const std::span<const std::byte>> ports) {
  std::vector<PortSlot> slots;
  for (int slot = 0; slot < std::ssize(launch.arguments.addresses); ++slot) {
    const auto address = reinterpret_cast<std::uintptr_t>(launch.arguments.addresses[slot]);
    for (int port = 0; port < std::ssize(ports); ++port) {
      // Unsigned, so an address before the port wraps to a large offset.
      const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(ports[port].data());
      if (offset < ports[port].size()) {
        slots.push_back({slot, port, static_cast<std::ptrdiff_t>(offset)});
      }
    }
  }
  return slots;
}

}  // namespace framejet
