#pragma once

#include <memory>
#include <string>

#include "inference/stage_model.hpp"
#include "tasks/formats.hpp"

namespace framejet {

/// `model`, whose `answer` throws a ModelError for results that no model of the plan's format can
/// give. It looks only at the kept results, on the host, so it is the same on every device.
std::unique_ptr<StageModel> with_output_check(std::unique_ptr<StageModel> model, std::string name,
                                              const StagePlan& plan);

}  // namespace framejet
