#include "tasks/pose/draw_keypoints.hpp"

#include <algorithm>
#include <vector>

namespace framejet::draw {
namespace {

constexpr float kMinKeypointScore = 0.3F;
constexpr std::size_t kSkeletonPoints = 17;

bool is_sure(const Keypoint& point) { return point.score >= kMinKeypointScore; }

struct Bone {
  int from;
  int to;
};

/// COCO's order: nose, then left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle.
constexpr Bone kBones[] = {{0, 1}, {0, 2},  {1, 3},   {2, 4},   {3, 5},   {4, 6},
                           {5, 6}, {5, 11}, {6, 12},  {11, 12}, {5, 7},   {7, 9},
                           {6, 8}, {8, 10}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

Color color_of_bone(Bone bone) {
  constexpr Color kLeftSide{64, 232, 128};
  constexpr Color kRightSide{255, 152, 48};
  constexpr Color kMiddle{96, 192, 255};
  return bone.from == 0 || bone.from % 2 != bone.to % 2 ? kMiddle
         : bone.to % 2 == 1                             ? kLeftSide
                                                        : kRightSide;
}

}  // namespace

bool are_corners(std::span<const Keypoint> keypoints) {
  return keypoints.size() == 4 && std::ranges::all_of(keypoints, is_sure);
}

void draw_keypoints(const View& view, std::span<const Keypoint> keypoints, Color color) {
  if (keypoints.empty()) {
    return;
  }
  std::vector<PointF> points;
  points.reserve(keypoints.size());
  for (const Keypoint& keypoint : keypoints) {
    points.push_back(view.project(keypoint.x, keypoint.y));
  }
  if (are_corners(keypoints)) {
    stroke_path(view.canvas, points, /*is_closed=*/true, {color, view.line / 2.0F});
    return;
  }
  // A distant figure would vanish under lines of the usual width.
  const auto [top, bottom] = std::ranges::minmax(points, {}, &PointF::y);
  const auto [left, right] = std::ranges::minmax(points, {}, &PointF::x);
  const float extent = std::max(bottom.y - top.y, right.x - left.x);
  const float radius = std::max(0.7F, std::min(view.line * 0.6F, extent / 120));
  const bool is_skeleton = keypoints.size() == kSkeletonPoints;
  for (const Bone bone : kBones) {
    if (is_skeleton && is_sure(keypoints[bone.from]) && is_sure(keypoints[bone.to])) {
      stroke(view.canvas, points[bone.from], points[bone.to], {color_of_bone(bone), radius});
    }
  }
  const Pen dot = is_skeleton ? Pen{kWhite, 1.6F * radius} : Pen{color, radius + 1.5F};
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (is_sure(keypoints[i])) {
      stroke(view.canvas, points[i], points[i], dot);
    }
  }
}

}  // namespace framejet::draw
