#include "media/reader.hpp"

#include "media/ffmpeg.hpp"
#include "media/image_reader.hpp"
#include "media/video_reader.hpp"

namespace framejet {
namespace {

/// So that a frame at 0.1 s, computed as 0.0999..., counts as at "0.1".
constexpr double kTimeSlack = 1e-6;

}  // namespace

bool is_before_part(double time, const ReadOptions& options) {
  return time + kTimeSlack < options.from_seconds;
}

bool is_after_part(double time, const ReadOptions& options) {
  return options.to_seconds && time + kTimeSlack >= *options.to_seconds;
}

std::unique_ptr<Reader> open_reader(const MediaSource& source, const ReadOptions& options) {
  av::capture_log();
  return source.kind == MediaSource::Kind::kVideo ? open_video_reader(source, options)
                                                  : open_image_reader(source, options);
}

}  // namespace framejet
