#include "media/decode/decode_session.hpp"

#include <utility>

#include "media/image/stretch.hpp"
#include "media/pixels/aspect.hpp"

namespace framejet {

DecodeSession::DecodeSession(PacketSource& packets, const std::string& name,
                             const ReadOptions& options, Orientation orientation,
                             VideoDecoder::OnDamage on_damage)
    : packets_(packets),
      name_(name),
      orientation_(orientation),
      aspect_(options.aspect),
      on_finished_(options.gpu ? options.on_finished_decoder : nullptr),
      parts_(std::make_shared<Parts>(packets, name, options, std::move(on_damage))) {}

DecodeSession::~DecodeSession() {
  if (on_finished_) {
    on_finished_(std::move(parts_));
  }
}

std::optional<DecodedFrame> DecodeSession::next() {
  av::FramePtr frame = parts_->decoder.next();
  if (!frame) {
    return std::nullopt;
  }
  const std::int64_t stamp = frame->best_effort_timestamp;
  DecodedFrame decoded{.stamp = stamp != AV_NOPTS_VALUE ? std::optional(stamp) : std::nullopt,
                       .duration_ticks = av::frame_duration(*frame),
                       .period_seconds = parts_->decoder.period_seconds(),
                       .is_from_hardware = frame->format == AV_PIX_FMT_CUDA,
                       .tag = parts_->decoder.tag()};
  frame->sample_aspect_ratio = packets_.pixel_aspect(*frame);
  decoded.has_aspect_tag = frame->sample_aspect_ratio.num > 0;
  // Only grey video (thermal cameras) is stretched: dark colour scenes must stay dark.
  if (is_grey(*frame)) {
    const std::optional<SampleRange> range = stretch_narrow_range(frame);
    if (range && !std::exchange(has_reported_stretch_, true)) {
      report_stretch(name_, *range);
    }
  }
  decoded.frame = parts_->uploader.to_frame(std::move(frame), orientation_);
  if (aspect_) {
    set_displayed_aspect(decoded.frame.picture, *aspect_);
  }
  return decoded;
}

}  // namespace framejet
