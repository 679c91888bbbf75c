#pragma once

// Single-object tracking (SOT) with OSTrack's kind of network, which finds a template of the target
// in a search window around its last position.

#include <cmath>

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

inline sot::SpanBox to_span_box(const Box& box) { return {{box.x1, box.x2}, {box.y1, box.y2}}; }

/// Throws a ConfigError unless part of `box` lies in an upright picture of this size.
inline void check_start_box(const Box& box, Size picture) {
  const sot::FrameShape frame{static_cast<float>(picture.width), static_cast<float>(picture.height),
                              1};
  if (!std::isfinite(box.x1 + box.y1 + box.x2 + box.y2) ||
      is_empty(clipped(to_span_box(box), frame))) {
    throw ConfigError(
        "cannot follow the box {},{},{},{}: it must be x1,y1,x2,y2 with x1 < x2 and y1 < y2, and "
        "lie at least partly in the frame of {}x{}",
        box.x1, box.y1, box.x2, box.y2, picture.width, picture.height);
  }
}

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
inline void check_requests(std::span<const InferenceRequest> requests) {
  for (const InferenceRequest& request : requests) {
    const auto* target = static_cast<const StartableState*>(request.target);
    if (target == nullptr || !(request.start || target->has_started)) {
      throw Error("a single-object tracker needs a target, whose first request has a start box");
    }
    if (request.start) {
      check_start_box(*request.start, request.region.picture.upright_size());
    }
  }
  for (const InferenceRequest& request : requests) {
    static_cast<StartableState*>(request.target)->has_started = true;
  }
}

inline sot::FrameShape frame_shape(const Picture& picture) {
  const Size size = picture.upright_size();
  const bool on_its_side = picture.orientation >= Orientation::kTranspose;
  return {static_cast<float>(size.width), static_cast<float>(size.height),
          static_cast<float>(on_its_side ? 1 / picture.pixel_aspect : picture.pixel_aspect)};
}

inline InferenceResult to_result(const sot::Result& result) {
  const auto& [x, y] = result.box;
  return {.objects = {{{x.from, y.from, x.to, y.to}, result.score}}, .is_lost = result.is_lost};
}

}  // namespace framejet
