#include "cascade/tracks/reference_box.hpp"

#include <algorithm>

namespace framejet {

BoxMotion::BoxMotion(const ReferenceBox& from, const ReferenceBox& to) {
  const auto is_clipped = [&](bool ClippedSides::*side) {
    return from.clipped_sides.*side || to.clipped_sides.*side;
  };
  const bool left = is_clipped(&ClippedSides::left);
  const bool top = is_clipped(&ClippedSides::top);
  const bool right = is_clipped(&ClippedSides::right);
  const bool bottom = is_clipped(&ClippedSides::bottom);
  const Box& a = from.box;
  const Box& b = to.box;

  // An axis that is clipped takes the other axis's scale. If both are, the scale is 1.
  const float by_width = std::max(b.width(), 1.0F) / std::max(a.width(), 1.0F);
  const float by_height = std::max(b.height(), 1.0F) / std::max(a.height(), 1.0F);
  const bool has_width = !left && !right;
  const bool has_height = !top && !bottom;
  const float x_scale = has_width ? by_width : has_height ? by_height : 1;
  const float y_scale = has_height ? by_height : has_width ? by_width : 1;

  // An axis that is clipped at both ends shows no motion.
  if (!left || !right) {
    x_ = left ? Axis{a.x2, b.x2, x_scale} : Axis{a.x1, b.x1, x_scale};
  }
  if (!top || !bottom) {
    y_ = top ? Axis{a.y2, b.y2, y_scale} : Axis{a.y1, b.y1, y_scale};
  }
}

}  // namespace framejet
