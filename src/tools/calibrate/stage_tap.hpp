#pragma once

#include <functional>
#include <vector>

#include "tools/model_inputs.hpp"

namespace framejet {

struct TapSummary {
  std::int64_t items = 0;
  int failed_sources = 0;
};

/// Runs the pipeline up to `stage`, and passes the inputs that `model` would get to `take`, at most
/// `batch` at a time and never concurrently. Skips blank frames, and throws a SourceError if
/// nothing is left.
TapSummary tap_stage(const PipelineConfig& config, const StageConfig& stage, const Model& model,
                     int batch, const std::function<void(std::vector<Item>)>& take);

}  // namespace framejet
