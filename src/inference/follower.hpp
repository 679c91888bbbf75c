#pragma once

#include <memory>
#include <span>

#include "engine/cuda/cuda_engine.hpp"
#include "inference/stage_model.hpp"
#include "model/model.hpp"
#include "tasks/sot/follow_plan.hpp"

namespace framejet {

/// load_stage_model, for a model that follows.
LoadedModel load_follower(Model model, const SotPlan& plan);

/// `graph` is the model's whole one. Also for the reference evaluator, if `options` name it.
std::unique_ptr<StageModel> make_cpu_sot_model(Graph graph, const SotPlan& plan,
                                               const EngineOptions& options);
std::unique_ptr<StageModel> make_cuda_follower(const ModelPlacement& placement, Graph graph,
                                               const SotPlan& plan, const CudaOptions& options);

// The rest is what those two share.

struct StartableState : SotState {
  bool has_started = false;
};

/// With the score, size and offset as its outputs, and nothing that only the others need.
Graph keep_only_maps(Graph graph, const SotPlan& plan);

/// Throws, and changes no target, if a question has a bad start box or a target that never started.
void check_requests(std::span<const InferenceRequest> requests);

InferenceResult to_result(const sot::Result& result);

}  // namespace framejet
