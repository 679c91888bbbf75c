#pragma once

#include <span>

#include "framejet/preprocess.hpp"
#include "framejet/rules.hpp"

namespace framejet {

Position anchor_of(const Box& box, Anchor anchor, Size frame);

/// The zone's edge belongs to it, since a box that is clipped to the frame stands on the frame's.
bool contains(std::span<const Position> zone, Position point);

}  // namespace framejet
