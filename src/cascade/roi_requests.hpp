#pragma once

#include <vector>

#include "cascade/job.hpp"

// Turns ROIs into inference requests, and maps their results back to the frame.

namespace framejet {

/// Whether the ROI passes the stage's `where` filter.
bool is_wanted(const StageNode& node, const Roi& roi, Size frame);

/// The regions that the model samples for the ROI. None if its box is empty.
std::vector<Region> regions_of(const StageNode& node, const Job& job, const Roi& roi);

void add_requests(const StageNode& node, Job& job, Roi& roi);

struct RoiResult {
  Roi* roi;
  std::vector<Detection> objects;
  Attribute attribute;
};

/// Moves the results out of `part`: one for each ROI, in pixels of the frame.
std::vector<RoiResult> take_results(StagePart& part);

}  // namespace framejet
