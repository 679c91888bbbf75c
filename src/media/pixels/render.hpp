#pragma once

#include "base/canvas.hpp"
#include "base/picture.hpp"
#include "media/ffmpeg.hpp"
#include "media/pixels/color.hpp"

namespace framejet {

/// Of a frame in 8-bit RGB, 4:4:4 or 4:2:0, by its colour tags.
Canvas canvas_of(AVFrame& frame);

/// Fills the canvas with the upright picture, pixel for pixel. A canvas that is larger, as when an
/// odd size was rounded up, repeats the last row and column.
void render(const Picture& picture, const Canvas& canvas);

/// Of the upright picture.
AVRational upright_pixel_aspect(const Picture& picture);

/// True if `picture` holds exactly such samples.
bool has_coding(const Picture& picture, const ColorCoding& coding);

}  // namespace framejet
