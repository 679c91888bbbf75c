#pragma once

// A plate with two rows of text is read one row at a time.

#include "tasks/task.hpp"

namespace framejet {

/// Two regions, top first, for the objects that `two_rows` selects, and one for the others.
RegionFinder find_text_rows(const StageConfig& stage, const ModelTraits& model,
                            const ModelTraits* parent);

/// Appends the lower row's text. The score remains the mean over all characters.
void join_rows(InferenceResult& upper, const InferenceResult& lower);

}  // namespace framejet
