#pragma once

#include <memory>
#include <span>

#include "preprocess/gpu_sampler.hpp"
#include "tasks/sot/commands.cuh"
#include "tasks/sot/follow_plan.hpp"

namespace framejet {

cuda::Source sot_kernels();

/// The steps before and after a single-object tracker's network, for targets that live in device
/// memory. Neither allocates nor waits, so both can be recorded. Use it on one stream.
class GpuFollowing {
 public:
  /// A batch of one of the engine's inputs.
  struct Input {
    Layout layout;
    std::byte* data = nullptr;
  };

  GpuFollowing(const std::shared_ptr<cuda::Gpu>& gpu, const SotPlan& plan, const Input& templates,
               const Input& searches, int max_batch);

  /// For a following::Memory and its template.
  std::size_t bytes_per_target() const { return sizeof(sot::DeviceState) + template_bytes_; }

  /// Fills both inputs. `orders` are in pinned memory, and are read when the work runs.
  void enqueue_windows(cuda::Stream& stream, const sot::Command* commands, int batch) const;
  /// Moves the targets of those orders. `maps` are the first item's, and `verdicts` are pinned.
  void enqueue_updates(cuda::Stream& stream, const sot::Maps& maps, int batch,
                       sot::Result* results) const;

 private:
  struct Window {
    GpuSampler sampler;
    int side = 0;
    std::byte* input = nullptr;
  };

  sot::Params params_;
  Window template_;
  Window search_;
  int template_bytes_;
  cuda::DeviceBuffer commands_;
  cuda::Kernel place_windows_;
  cuda::Kernel exchange_templates_;
  cuda::Kernel update_targets_;
};

}  // namespace framejet
