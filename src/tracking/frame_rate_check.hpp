#pragma once

namespace framejet {

/// Notices when frames lie too far apart to track their objects: most boxes of moving objects are
/// then nowhere near a track's prediction.
class FrameRateCheck {
 public:
  // These two take the boxes that are surely objects, but for those that stand still, which show
  // nothing about the rate.
  /// `overlap_with_last` is the IoU with its track's last box, and `step` the seconds since the
  /// frame before.
  void add_match(bool was_predicted, float overlap_with_last, double step);
  void add_unmatched() { count_box(); }

  void end_frame();
  /// Judges what there is, however few frames it has.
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
