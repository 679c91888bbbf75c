#pragma once

#include <span>

#include "draw/view.hpp"

namespace framejet::draw {

/// Whether they are drawn as an outline.
bool are_corners(std::span<const Keypoint> keypoints);

/// 17 points are a COCO skeleton, and 4 are corners. Any others are dots. Those that the model
/// doubts are left out.
void draw_keypoints(const View& view, std::span<const Keypoint> keypoints, Color color);

}  // namespace framejet::draw
