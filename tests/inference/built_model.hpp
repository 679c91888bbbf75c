#pragma once

#include "media/frame.hpp"
#include "support/environment.hpp"
#include "tasks/load_model.hpp"

namespace framejet::test {

/// A stage's model, built for a device and called as the pipeline calls it.
struct BuiltModel {
  /// Builds without tuning. With a null `gpu`, the stage chooses the CPU or the reference
  /// evaluator.
  BuiltModel(StageConfig stage, const std::shared_ptr<cuda::Gpu>& gpu, int batch = 4);

  /// Takes any number of requests, and maps the results to their pictures.
  BatchResult infer(std::span<const InferenceRequest> requests) const;
  BatchResult infer_frames(std::span<const Frame> frames) const;

  ModelTraits traits;
  std::unique_ptr<StageModel> model;
};

Frame read_frame(const std::string& path, const std::shared_ptr<cuda::Gpu>& gpu);

bool has_cpu_engine();

}  // namespace framejet::test

#define REQUIRE_CPU_ENGINE() FRAMEJET_REQUIRE(::framejet::test::has_cpu_engine(), "no OpenVINO")
