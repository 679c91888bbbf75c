#pragma once

#include "cascade/job.hpp"

// Turns ROIs into a stage's requests, and moves its results into the ROIs and the tracks' states.

namespace framejet {

/// Whether the ROI passes the stage's `where` filter.
bool is_wanted(const StageNode& node, const Roi& roi, Size frame);

void add_requests(const StageNode& node, Job& job, Roi& roi);

/// Gives each input ROI the stage's attribute. Within a track, that is the result of the vote.
void collect_attributes(const StageNode& node, Job& job);

/// Adds an ROI for each detection, and drops those that belong to another parent.
void collect_objects(const StageNode& node, Job& job);

/// After tracking: applies `attach`, records the objects in their parents' tracks, and adds the
/// children that those tracks remember.
void join_parents(const StageNode& node, Job& job);

}  // namespace framejet
