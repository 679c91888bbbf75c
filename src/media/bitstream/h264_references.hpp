#pragma once

#include <cstdint>
#include <optional>

#include "media/bitstream/h264_headers.hpp"
#include "media/bitstream/picture_order.hpp"
#include "media/bitstream/picture_status.hpp"

namespace framejet {

/// Finds H.264's lost reference pictures by the gaps in `frame_num`, which counts them. Any later
/// picture may be predicted from a lost one, so all are damaged up to the next entry.
class H264References {
 public:
  /// Takes every picture in order. The flags are the container's word, and KeyframeCadence's.
  PictureStatus check(const H264Picture& picture, bool is_key, bool follows_lost_keyframe);
  /// Takes the stream to be whole from here on.
  void assume_intact() { is_intact_ = true; }

 private:
  bool continues_last(const H264Picture& picture) const;
  bool shows_loss(const H264Picture& picture, bool suggests_new_sequence);
  /// True if the picture is an entry.
  bool recover(const H264Picture& picture, bool is_key);

  std::optional<H264Picture> last_;
  PictureStatus last_status_;
  PictureOrder order_;
  std::int64_t reference_num_ = 0;  ///< The standard's PrevRefFrameNum.
  std::int64_t since_gap_ = 0;      ///< In pictures.
  bool marks_entries_ = false;
  bool is_intact_ = false;
  std::optional<std::int64_t> frames_to_recover_;
  /// The order of the picture that ended the damage. Those shown before it may still need others.
  std::optional<std::int64_t> intact_from_;
};

}  // namespace framejet
