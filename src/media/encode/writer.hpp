#pragma once

#include <functional>
#include <string>

#include "base/canvas.hpp"
#include "base/picture.hpp"
#include "framejet/results.hpp"

namespace framejet {

// Writers of annotated images and videos. They take pictures in host memory and write them upright.
// Errors are one-line OutputErrors that name the file and the cause.

/// Draws on a copy of a picture just before it is encoded. The picture fills `area` of the canvas.
using Overlay = std::function<void(const Canvas& canvas, const Box& area)>;

/// These check the extension, ignoring case.
bool can_write_video(const std::string& path);
bool can_write_image(const std::string& path);

/// Renders the picture now, and returns a function that encodes it later on any thread. The
/// extension of `path` selects JPEG or PNG.
std::function<std::string()> draw_image_file(const std::string& path, const Picture& picture,
                                             const Overlay& overlay);
/// Returns the bytes of a JPEG. `quantiser` runs from 2 (best) to 31.
std::string encode_jpeg(const Picture& picture, const Overlay& overlay, int quantiser);

/// The interface of H.264 outputs. The first picture sets the size (rounded up to even), colour
/// coding and pixel aspect. Pictures of another size are letterboxed.
class VideoWriter {
 public:
  /// Also completes the video, but cannot report a failure.
  virtual ~VideoWriter() = default;

  /// The video starts at the first picture's `time`.
  virtual void write(const Picture& picture, double time, double duration,
                     const Overlay& overlay) = 0;
  /// Signals that no more pictures will come, and starts the timeout of `finish`. Does not block.
  virtual void close() {}
  /// Completes the video, and throws if it has failed permanently.
  virtual void finish() = 0;
};

}  // namespace framejet
