#pragma once

#include <vector>

#include "cascade/job.hpp"

// Turns ROIs into inference requests, and maps their results back to the frame.

namespace framejet {

/// Whether the ROI passes the stage's `where` filter.
bool is_wanted(const StageNode& node, const Roi& roi, Size frame);

void add_requests(const StageNode& node, Job& job, Roi& roi);

struct RoiResult : InferenceResult {
  Roi* roi;
};

/// Moves the stage's results out of `job`: one for each ROI, in pixels of the frame.
std::vector<RoiResult> take_results(const StageNode& node, Job& job);

}  // namespace framejet
