#pragma once

#include "base/canvas.hpp"
#include "base/picture.hpp"
#include "media/ffmpeg.hpp"
#include "media/pixels/color.hpp"

namespace framejet {

/// Returns a view of an 8-bit RGB, 4:4:4 or 4:2:0 frame, with the matrix of its colour tags.
Canvas canvas_of(AVFrame& frame);

/// Copies the picture onto the canvas, rotated upright and colour-converted but not scaled. A
/// larger canvas, as when an odd size was rounded up, repeats the last row and column.
void render(const Picture& picture, const Canvas& canvas);

AVRational upright_pixel_aspect(const Picture& picture);

bool has_coding(const Picture& picture, const ColorCoding& coding);

}  // namespace framejet
