#include "media/bitstream/reference_check.hpp"

#include "media/bitstream/h264_references.hpp"
#include "media/bitstream/hevc_references.hpp"
#include "media/bitstream/keyframe_references.hpp"

namespace framejet {

struct ReferenceCheck::State {
  explicit State(AVCodecID codec) : others(codec) {}

  H264References h264;
  HevcReferences hevc;
  KeyframeReferences others;
  KeyframeCadence cadence;
  std::optional<std::int64_t> last_order;
  int damaged_run = 0;
  bool follows_unreadable = false;
  bool has_broken_order = false;
};

ReferenceCheck::ReferenceCheck(const AVCodecParameters& stream) : stream_(stream) {
  reset();
  add_extradata(av::as_view(stream.extradata, stream.extradata_size));
}

ReferenceCheck::~ReferenceCheck() = default;

void ReferenceCheck::reset() {
  state_ = std::make_unique<State>(stream_.codec_id);
  ++sequence_;
}

void ReferenceCheck::add_extradata(std::string_view extradata) {
  if (stream_.codec_id == AV_CODEC_ID_H264) {
    for (const std::string_view unit : units_of_extradata(stream_.codec_id, extradata)) {
      h264_.add_parameter_set(unit);
    }
  } else if (stream_.codec_id == AV_CODEC_ID_HEVC) {
    for (const std::string_view unit : units_of_extradata(stream_.codec_id, extradata)) {
      hevc_.add_parameter_set(unit);
    }
  }
}

void ReferenceCheck::note_failure(int lag) { state_->others.note_failure(lag); }

ReferenceCheck::Result ReferenceCheck::check(const AVPacket& packet) {
  State& state = *state_;
  add_extradata(new_extradata(packet));
  const TimeGap gap = state.cadence.gap_before(packet);
  Result result{.ends_wait = state.damaged_run >= kMaxDamagedRun};
  if (result.ends_wait) {
    state.damaged_run = 0;
    state.h264.assume_intact();
    state.hevc.assume_intact();
    state.others.assume_intact();
  }

  std::optional<PictureStatus> status;
  if (stream_.codec_id == AV_CODEC_ID_H264) {
    if (const std::optional<H264Picture> picture = h264_.read({stream_, packet})) {
      status = state.h264.check(*picture, av::is_key(packet), gap == TimeGap::kKeyframe);
    }
  } else if (stream_.codec_id == AV_CODEC_ID_HEVC) {
    if (const std::optional<HevcPicture> picture = hevc_.read({stream_, packet})) {
      status = state.hevc.check(*picture);
    }
  } else {
    status = state.others.check(packet, gap);
  }
  // The decoder reports an unreadable packet itself, so its loss must not be counted twice.
  const bool follows_unreadable = std::exchange(state.follows_unreadable, !status);
  if (!status) {
    result.order = {sequence_, state.last_order.value_or(INT64_MIN)};
    result.is_frame = state.last_order.has_value();
    return result;
  }

  sequence_ += status->begins_sequence || status->breaks_order ? 1 : 0;
  state.last_order = status->order;
  result.order = {sequence_, status->order};
  result.is_damaged = status->is_damaged;
  result.is_frame = !status->continues_frame;
  result.follows_loss =
      status->is_damaged && status->follows_loss && state.damaged_run == 0 && !follows_unreadable;
  state.damaged_run = status->is_damaged ? state.damaged_run + (result.is_frame ? 1 : 0) : 0;
  state.has_broken_order =
      (state.has_broken_order || status->breaks_order) && !status->begins_sequence;
  result.needs_flush = status->is_entry_point && std::exchange(state.has_broken_order, false);
  return result;
}

}  // namespace framejet
