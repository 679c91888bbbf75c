#pragma once

#include <memory>

#include "engine/cuda_engine.hpp"
#include "graph/graph.hpp"
#include "pipeline/detector.hpp"
#include "vision/formats.hpp"

namespace framejet {

/// Also for the reference evaluator, if `options` name it.
std::unique_ptr<Detector> make_cpu_detector(Graph graph, DetectionPlan plan,
                                            const EngineOptions& options);

std::unique_ptr<Detector> make_cuda_detector(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                             DetectionPlan plan, CudaOptions options);

}  // namespace framejet
