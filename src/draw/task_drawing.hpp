#pragma once

#include "framejet/results.hpp"

namespace framejet::draw {

struct Color;
struct View;

/// What one task draws besides the Painter's boxes and tags. Any member may be null.
struct TaskDrawing {
  bool (*replaces_box)(const Object& object) = nullptr;
  void (*draw_object)(const View& view, const Object& object, Color color) = nullptr;
  void (*draw_attribute)(const View& view, const Attribute& attribute, Color color) = nullptr;
};

}  // namespace framejet::draw
