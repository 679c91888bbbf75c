#pragma once

#include <cstdint>
#include <functional>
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
  double duration_seconds = 0;           ///< 0 unless the page is a frame of an animation.
  std::optional<SampleRange> stretched;  ///< The range that was stretched to 0..255, if any.
  bool is_damaged = false;               ///< The decoder concealed errors.
};

/// Decodes the pictures in one image file. Instances share no state, so each may run on its own
/// thread. They log only at the debug level, and throw SourceError.
class ImageFile {
 public:
  ImageFile() = default;
  ImageFile(const ImageFile&) = delete;
  ImageFile& operator=(const ImageFile&) = delete;
  virtual ~ImageFile() = default;

  /// Returns at least 1. Thumbnails, masks and the like are not pages.
  virtual int page_count() const = 0;
  /// An animation's frames depend on each other, so they must all be decoded in order.
  virtual bool is_animation() const { return false; }
  virtual Page decode(int page) = 0;
};

/// Parses only the headers. `content` must outlive the ImageFile; decoded pages own their pixels.
std::unique_ptr<ImageFile> open_image_file(std::string_view content);

/// If a just-probed pipe or URL starts with an image that FFmpeg would misread, returns all its
/// bytes for `open_image_file`. Other input is left unread, as it may be an endless stream.
std::optional<std::string> read_streamed_image(AVIOContext& input,
                                               const std::function<void()>& on_progress);

}  // namespace framejet
