#include "tracking/frame_rate_check.hpp"

#include <utility>

namespace framejet {
namespace {

/// After a longer interval, the next car in traffic often stands where this one was predicted. Then
/// only overlap with the track's last box proves a match.
constexpr double kMaxPredictableStep = 0.9;
constexpr float kSureOverlap = 0.2F;

// A sample must be large enough that a crowd arriving in one frame does not decide it.
constexpr int kSampleFrames = 12;
constexpr int kSampleBoxes = 40;
constexpr int kMinSampleBoxes = 10;
constexpr float kMinFollowedShare = 0.33F;

}  // namespace

void FrameRateCheck::add_match(bool was_predicted, float overlap_with_last, double step) {
  const bool is_sure =
      overlap_with_last >= kSureOverlap || (was_predicted && step <= kMaxPredictableStep);
  followed_ += is_sure ? 1 : 0;
  count_box();
}

void FrameRateCheck::count_box() {
  ++boxes_;
  frame_has_boxes_ = true;
}

void FrameRateCheck::end_frame() {
  frames_ += std::exchange(frame_has_boxes_, false) ? 1 : 0;
  if (frames_ >= kSampleFrames && boxes_ >= kSampleBoxes) {
    end_scene();
  }
}

void FrameRateCheck::end_scene() {
  has_failed_ =
      has_failed_ || (boxes_ >= kMinSampleBoxes && followed_ < kMinFollowedShare * boxes_);
  frames_ = boxes_ = followed_ = 0;
}

}  // namespace framejet
