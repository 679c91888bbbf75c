#pragma once

#include <vector>

#include "cascade/job.hpp"

// From subjects to a model's questions, and from its answers back to the frame.

namespace framejet {

/// Whether a child stage's `where` takes this object of its input.
bool is_wanted(const StageNode& node, const Roi& roi, Size frame);

/// What the stage's model sees of it. None if its box is empty.
std::vector<Region> regions_of(const StageNode& node, const Job& job, const Roi& roi);

void add_requests(const StageNode& node, Job& job, Roi& roi);

struct RoiResult {
  Roi* roi;
  std::vector<Detection> objects;
  Attribute attribute;
};

/// One for each subject that was looked at, in pixels of the frame. It empties the answers.
std::vector<RoiResult> take_results(StagePart& part);

}  // namespace framejet
