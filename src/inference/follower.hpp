#pragma once

#include <memory>
#include <span>

#include "engine/cuda/cuda_engine.hpp"
#include "inference/stage_model.hpp"
#include "model/model.hpp"
#include "tasks/sot/follow_plan.hpp"

namespace framejet {

/// load_stage_model, for a model that follows.
LoadedModel load_follower(Model model, const FollowPlan& plan);

/// `graph` is the model's whole one. Also for the reference evaluator, if `options` name it.
std::unique_ptr<StageModel> make_cpu_follower(Graph graph, const FollowPlan& plan,
                                              const EngineOptions& options);
std::unique_ptr<StageModel> make_cuda_follower(const ModelPlacement& placement, Graph graph,
                                               const FollowPlan& plan, const CudaOptions& options);

// The rest is what those two share.

struct FollowedTarget : SotState {
  bool has_started = false;
};

/// With the score, size and offset as its outputs, and nothing that only the others need.
Graph with_maps_alone(Graph graph, const FollowPlan& plan);

/// Throws, and changes no target, if a question has a bad start box or a target that never started.
void admit_questions(std::span<const InferenceRequest> requests);

InferenceResult to_answer(const following::Verdict& verdict);

}  // namespace framejet
