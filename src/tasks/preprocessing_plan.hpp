#pragma once

#include "tasks/format_table.hpp"

namespace framejet {

/// Sets the plan's `preprocessing` and `preprocessing_values`. Each value comes from the first that
/// has it: the stage's settings, the model's metadata or files, its graph, and the format.
void plan_preprocessing(const FormatMatch& match, const FormatEvidence& evidence, InputPlan& plan);

/// The warning for the values that are guesses. It is empty if there are none.
std::string describe_guesses(const InputPlan& plan);

}  // namespace framejet
