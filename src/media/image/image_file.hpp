#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/picture.hpp"
#include "media/ffmpeg.hpp"
#include "media/image/stretch.hpp"

namespace framejet {

inline constexpr std::int64_t kMaxImageFileBytes = std::int64_t{1} << 30;

/// One picture of an image file, in host memory.
struct Page {
  av::FramePtr pixels;
  Orientation orientation = Orientation::kUpright;
  double duration_seconds = 0;  ///< Of an animation's frame. It is 0 for any other picture.
  std::optional<SampleRange>
      stretched;            ///< The values that became black and white, if it was stretched.
  bool is_damaged = false;  ///< The decoder made up some of its pixels.
};

/// The pictures in the bytes of one file. Files share no state, so each can be decoded on a thread
/// of its own. Nothing here logs above the debug level, and errors are SourceErrors with the bare
/// cause.
class ImageFile {
 public:
  ImageFile() = default;
  ImageFile(const ImageFile&) = delete;
  ImageFile& operator=(const ImageFile&) = delete;
  virtual ~ImageFile() = default;

  /// At least 1. Thumbnails, masks and the like are not pages.
  virtual int page_count() const = 0;
  /// An animation's frames build on each other, so they must all be decoded, in order.
  virtual bool is_animation() const { return false; }
  virtual Page decode(int page) = 0;
};

/// Reads only the headers. `content` must outlive the result, but not its pages.
std::unique_ptr<ImageFile> open_image_file(std::string_view content);

}  // namespace framejet
