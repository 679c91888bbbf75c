#pragma once

// Single-object tracking (SOT) with OSTrack's kind of network, which finds a template of the target
// in a search window around its last position.

#include "tasks/sot/search.cuh"
#include "tasks/stage_plan.hpp"

namespace framejet {

struct SotPlan {
  struct Window {
    int input = 0;  ///< The index among the model's inputs.
    ImagePort port;
  };

  Window template_window;
  Window search_window;
  std::array<int, 3> maps{};  ///< The indices of the score, size and offset outputs.
  Preprocessing preprocessing;
  sot::Params params{};
};

/// Throws as plan_stage does.
SotPlan plan_sot(const ModelDescription& model, const StageConfig& stage);

/// Throws a ConfigError unless part of `box` lies in an upright picture of this size.
void check_start_box(const Box& box, Size picture);

cuda::Source sot_kernels();

// The outputs of `graph` must be the score, size and offset maps, in that order.
std::unique_ptr<StageModel> make_cpu_sot_model(Graph graph, const SotPlan& plan,
                                               const EngineOptions& options);
std::unique_ptr<StageModel> make_cuda_sot_model(const ModelPlacement& placement, Graph graph,
                                                const SotPlan& plan, const CudaOptions& options);

struct StartableState : SotState {
  bool has_started = false;
};

/// Throws, without changing any target, for a bad start box or a target that was never started.
void check_requests(std::span<const InferenceRequest> requests);

sot::FrameShape frame_shape(const Picture& picture);
sot::SpanBox to_span_box(const Box& box);
InferenceResult to_result(const sot::Result& result);

}  // namespace framejet
