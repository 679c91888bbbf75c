#pragma once

#include <string>

#include "base/picture.hpp"

namespace framejet {

/// Sets the pixel aspect so that the upright picture is displayed at `aspect` (width / height).
void set_displayed_aspect(Picture& picture, double aspect);

/// CCTV recorders often halve the width or height without tagging the pixel aspect. Warns if a
/// picture with square pixels has such a shape.
void warn_if_squeezed(const std::string& name, const Picture& picture, bool has_aspect_tag);

}  // namespace framejet
