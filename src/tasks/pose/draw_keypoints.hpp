#pragma once

#include <span>

#include "draw/view.hpp"

namespace framejet::draw {

/// Whether the keypoints are four confident corners, which are drawn in place of the box.
bool are_corners(std::span<const Keypoint> keypoints);

/// Draws 17 points as a COCO skeleton, 4 as an outline, and others as dots. Skips low scores.
void draw_keypoints(const View& view, std::span<const Keypoint> keypoints, Color color);

}  // namespace framejet::draw
