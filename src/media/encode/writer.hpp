#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/canvas.hpp"
#include "base/picture.hpp"
#include "framejet/results.hpp"

namespace framejet {

// Pictures are in host memory, and are written upright. Everything throws a one-line OutputError
// that names the file and the cause.

/// Draws on a copy of a picture just before it is encoded. The picture fills `area` of the canvas.
using Overlay = std::function<void(const Canvas& canvas, const Box& area)>;

/// By the extension, in any case.
bool can_write_video(const std::string& path);
bool can_write_image(const std::string& path);

/// Draws the picture at once, as a JPEG or a PNG by the extension of `path`. The result gives the
/// bytes of the file, and any thread may call it later.
std::function<std::string()> draw_image_file(const std::string& path, const Picture& picture,
                                             const Overlay& overlay);
/// The bytes of a JPEG. `quantiser` runs from 2, the finest, to 31.
std::string encode_jpeg(const Picture& picture, const Overlay& overlay, int quantiser);

/// H.264. The first picture creates the file and sets its size, rounded up to even, its colour
/// coding and its pixel aspect. Pictures of another size are fitted into it.
class VideoWriter {
 public:
  /// Completes the file too, but cannot report a failure.
  virtual ~VideoWriter() = default;

  /// The video starts at the first picture's `time`.
  virtual void write(const Picture& picture, double time, double duration,
                     const Overlay& overlay) = 0;
  /// No more pictures will come. It starts the clock of `finish`, and does not wait.
  virtual void close() {}
  /// Completes the file. It throws if the video has failed for good.
  virtual void finish() = 0;
};

}  // namespace framejet
