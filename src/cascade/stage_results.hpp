#pragma once

#include "cascade/job.hpp"

// How a stage's answers enter the frame's tree of subjects, and its tracks' memories.

namespace framejet {

/// Gives each subject of the stage's input its attribute: within a track, the one that has settled.
void collect_attributes(const StageNode& node, Job& job);

/// Makes a subject of each object that the stage has found, and drops those that are another
/// parent's.
void collect_objects(const StageNode& node, Job& job);

/// Once those are final: hands them to the hosts that contain them, makes them part of their
/// parents' tracks, and adds the ones that those tracks remember.
void join_parents(const StageNode& node, Job& job);

}  // namespace framejet
