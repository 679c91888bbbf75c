#pragma once

#include <span>

#include "core/canvas.hpp"
#include "framejet/results.hpp"
#include "vision/draw/shapes.hpp"
#include "vision/draw/typesetter.hpp"

namespace framejet::draw {

/// By its track, or without one by its class.
Color color_of(const Object& object);

/// Draws objects as boxes with tags such as "person 7  0.91". One thread at a time.
class Painter {
 public:
  /// The boxes refer to a picture of `size`, which fills `area` of the canvas.
  void draw(const Canvas& canvas, std::span<const Object> objects, Size size, const Box& area);

 private:
  Typesetter typesetter_;
};

}  // namespace framejet::draw
