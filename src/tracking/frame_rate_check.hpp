#pragma once

namespace framejet {

/// Detects a frame rate that is too low for tracking: most moving objects then match no track.
class FrameRateCheck {
 public:
  // Call these two for high-score boxes, except stationary ones, which say nothing about the rate.
  /// `overlap_with_last` is the IoU with the track's last box; `step` is the frame interval.
  void add_match(bool was_predicted, float overlap_with_last, double step);
  void add_unmatched() { count_box(); }

  void end_frame();
  /// Evaluates the current sample, however few frames it has.
  void end_scene();

  bool has_failed() const { return has_failed_; }

 private:
  void count_box();

  int frames_ = 0;
  int boxes_ = 0;
  int followed_ = 0;
  bool frame_has_boxes_ = false;
  bool has_failed_ = false;
};

}  // namespace framejet
