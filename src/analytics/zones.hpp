#pragma once

#include <span>

#include "framejet/preprocess.hpp"
#include "framejet/rules.hpp"

namespace framejet {

Position anchor_of(const Box& box, Anchor anchor, Size frame);

/// The zone's edge belongs to it, since a box that is clipped to the frame stands on the frame's.
bool contains(std::span<const Position> zone, Position point);

/// How often the step goes in across the line, less how often it goes out. Steps add up, also
/// those that end on the line or pass through one of its corners.
int net_crossings(std::span<const Position> line, Position from, Position to);

/// In pixels of the frame.
double distance_to_line(std::span<const Position> line, Position point, Size frame);
double distance_to_edge(std::span<const Position> zone, Position point, Size frame);

}  // namespace framejet
