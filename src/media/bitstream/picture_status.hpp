#pragma once

#include <cstdint>

namespace framejet {

/// What the headers of a stream say of one of its pictures.
struct PictureStatus {
  std::int64_t order = 0;        ///< Its place in display order, within its sequence.
  bool is_damaged = false;       ///< It is predicted from a missing picture, or from a damaged one.
  bool follows_loss = false;     ///< It is the first to show that a picture is missing.
  bool continues_frame = false;  ///< It is a second field, or further slices.
  bool begins_sequence = false;  ///< The order starts anew here, and the stream says so.
  bool breaks_order = false;     ///< The order starts anew here, unannounced.
  bool is_entry_point = false;   ///< A decoder can start here, if only to refresh gradually.
};

}  // namespace framejet
