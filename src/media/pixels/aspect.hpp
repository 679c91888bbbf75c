#pragma once

#include <string>

#include "base/picture.hpp"

namespace framejet {

/// Gives the pixels the shape that shows the upright picture at this width over height.
void set_displayed_aspect(Picture& picture, double aspect);

/// Recorders halve a picture's width or height to save space, and often do not say so. Warns if
/// the picture has such a shape and is taken to have square pixels.
void warn_if_squeezed(const std::string& name, const Picture& picture, bool has_aspect_tag);

}  // namespace framejet
