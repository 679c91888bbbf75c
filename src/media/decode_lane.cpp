#include "media/decode_lane.hpp"

namespace framejet {

std::optional<Decoded> DecodeLane::next() {
  av::FramePtr frame = decoder_.next();
  if (!frame) {
    return std::nullopt;
  }
  const std::int64_t stamp = frame->best_effort_timestamp;
  Decoded decoded{.stamp = stamp != AV_NOPTS_VALUE ? std::optional(stamp) : std::nullopt,
                  .duration_ticks = av::frame_duration(*frame),
                  .period_seconds = decoder_.period_seconds(),
                  .is_from_hardware = frame->format == AV_PIX_FMT_CUDA,
                  .tag = av::tag_of(*frame)};
  frame->sample_aspect_ratio = packets_.pixel_aspect(*frame);
  decoded.frame = delivery_.deliver(std::move(frame), orientation_);
  return decoded;
}

}  // namespace framejet
