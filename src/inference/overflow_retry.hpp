#pragma once

#include <functional>
#include <memory>

#include "engine/cuda/cuda_engine.hpp"
#include "inference/stage_model.hpp"

namespace framejet {

using BuildCudaModel = std::function<std::unique_ptr<StageModel>(Graph, const CudaOptions&)>;

/// A model from `build`, whose batch is a CudaRunner's. When one throws HalfOverflow, the model is
/// built again with FP32 for the layers concerned, and is asked the same questions again.
std::unique_ptr<StageModel> with_overflow_retry(const ModelPlacement& placement, Graph graph,
                                                CudaOptions options, BuildCudaModel build);

}  // namespace framejet
