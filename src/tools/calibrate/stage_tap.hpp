#pragma once

#include <functional>
#include <vector>

#include "tools/model_inputs.hpp"

namespace framejet {

struct TapSummary {
  std::int64_t items = 0;
  int failed_sources = 0;
};

/// Runs as much of `config` as leads to `stage`, and gives `take` what that stage's `model` would
/// be fed, at most `batch` items at a time and on one thread at a time. Blank pictures are left
/// out. Throws a SourceError if that leaves none.
TapSummary tap_stage(const PipelineConfig& config, const StageConfig& stage, const Model& model,
                     int batch, const std::function<void(std::vector<Item>)>& take);

}  // namespace framejet
