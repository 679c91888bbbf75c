#include "draw/view.hpp"

#include <algorithm>
#include <cmath>

namespace framejet::draw {

View::View(const Canvas& shown_on, Size frame_size, const Box& frame_area)
    : canvas(shown_on),
      frame(frame_size),
      area(frame_area),
      chroma_step(1 << canvas.channels[1].shift),
      font_size(std::max(
          static_cast<int>(std::sqrt(1.0 * canvas.size.width * canvas.size.height) / 54), 13)),
      line(std::max(snap(font_size / 8.0), 2)) {}

int View::snap(double length) const {
  return static_cast<int>(std::lround(length / chroma_step)) * chroma_step;
}

PointF View::project(Position position) const {
  return {static_cast<float>(area.x1 + std::clamp(position.x, 0.0, 1.0) * area.width()),
          static_cast<float>(area.y1 + std::clamp(position.y, 0.0, 1.0) * area.height())};
}

PointF View::project(float x, float y) const {
  return project(Position{double{x} / frame.width, double{y} / frame.height});
}

std::optional<Rect> View::project(const Box& box) const {
  const PointF first = project(box.x1, box.y1);
  const PointF last = project(box.x2, box.y2);
  if (!(first.x < last.x && first.y < last.y)) {  // NaN fails this too.
    return std::nullopt;
  }
  const int left = std::min(snap(first.x), canvas.size.width - chroma_step);
  const int top = std::min(snap(first.y), canvas.size.height - chroma_step);
  return Rect{left, top, std::max(snap(last.x), left + chroma_step),
              std::max(snap(last.y), top + chroma_step)};
}

}  // namespace framejet::draw
