#pragma once

#include <utility>

namespace framejet {

/// Detects a frame rate that is too low for tracking: most moving objects then match no track.
class FrameRateCheck {
 public:
  // Add only high-score boxes, and no stationary ones, which say nothing about the rate.

  /// `overlap_with_last` is the IoU with the track's last box; `step` is the frame interval.
  void add_match(bool was_predicted, float overlap_with_last, double step) {
    const bool is_sure =
        overlap_with_last >= kSureOverlap || (was_predicted && step <= kMaxPredictableStep);
    followed_ += is_sure ? 1 : 0;
    ++boxes_;
    frame_has_boxes_ = true;
  }

  void add_unmatched() {
    ++boxes_;
    frame_has_boxes_ = true;
  }

  void end_frame() {
    frames_ += std::exchange(frame_has_boxes_, false) ? 1 : 0;
    if (frames_ >= kSampleFrames && boxes_ >= kSampleBoxes) {
      end_scene();
    }
  }

  /// Judges the frame rate from the boxes so far, even of few frames, and resets the counts.
  void end_scene() {
    has_failed_ =
        has_failed_ || (boxes_ >= kMinSampleBoxes && followed_ < kMinFollowedShare * boxes_);
    frames_ = boxes_ = followed_ = 0;
  }

  bool has_failed() const { return has_failed_; }

 private:
  /// At a longer frame interval (in seconds), a following car often stands where a track was
  /// predicted, so only overlap with the track's last box proves a match.
  static constexpr double kMaxPredictableStep = 0.9;
  static constexpr float kSureOverlap = 0.2F;

  // A sample must be large enough that a crowd arriving in one frame does not decide it.
  static constexpr int kSampleFrames = 12;
  static constexpr int kSampleBoxes = 40;
  static constexpr int kMinSampleBoxes = 10;
  static constexpr float kMinFollowedShare = 0.33F;

  int frames_ = 0;
  int boxes_ = 0;
  int followed_ = 0;
  bool frame_has_boxes_ = false;
  bool has_failed_ = false;
};

}  // namespace framejet
