#pragma once

#include "cascade/job.hpp"

// Moves a stage's results into the frame's tree of ROIs and into the tracks' states.

namespace framejet {

/// Gives each input ROI the stage's attribute. Within a track, that is the result of the vote.
void collect_attributes(const StageNode& node, Job& job);

/// Adds an ROI for each detection, and drops those that belong to another parent.
void collect_objects(const StageNode& node, Job& job);

/// After tracking: applies `attach`, records the objects in their parents' tracks, and adds the
/// children that those tracks remember.
void join_parents(const StageNode& node, Job& job);

}  // namespace framejet
