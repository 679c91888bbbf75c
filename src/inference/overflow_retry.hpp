#pragma once

#include <functional>
#include <memory>

#include "engine/cuda/cuda_engine.hpp"
#include "inference/stage_model.hpp"

namespace framejet {

using BuildCudaModel = std::function<std::unique_ptr<StageModel>(Graph, const CudaOptions&)>;

/// Wraps the model that `build` makes on a CudaRunner. When a batch throws HalfOverflow, the model
/// is rebuilt with the overflowing layers in FP32, and the batch runs again.
std::unique_ptr<StageModel> with_overflow_retry(const ModelPlacement& placement, Graph graph,
                                                CudaOptions options, BuildCudaModel build);

}  // namespace framejet
