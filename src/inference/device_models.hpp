#pragma once

#include <memory>

#include "compiler/ir/graph.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "inference/stage_model.hpp"
#include "tasks/formats.hpp"

namespace framejet {

inline InferenceResult answer_of(Decoded decoded) {
  return {std::move(decoded.objects), std::move(decoded.attribute)};
}

/// Also for the reference evaluator, if `options` name it.
std::unique_ptr<StageModel> make_cpu_model(Graph graph, StagePlan plan,
                                           const EngineOptions& options);

std::unique_ptr<StageModel> make_cuda_model(const ModelPlacement& placement, Graph graph,
                                            StagePlan plan, const CudaOptions& options);

}  // namespace framejet
