#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "media/bitstream/hevc_headers.hpp"
#include "media/bitstream/picture_order.hpp"
#include "media/bitstream/picture_status.hpp"

namespace framejet {

/// Follows HEVC's decoded picture buffer, without its pixels. Each picture lists those that it
/// needs, so a loss damages only the pictures that depend on it.
class HevcReferences {
 public:
  /// Takes every picture in order.
  PictureStatus check(const HevcPicture& picture);
  /// Takes the stream to be whole from here on.
  void assume_intact();

 private:
  struct Stored {
    std::int64_t order;
    bool is_damaged;
  };

  void apply_reference_set(const HevcPicture& picture, PictureStatus& status);
  void recover(const HevcPicture& picture, PictureStatus& status);

  PictureOrder order_;
  std::vector<Stored> stored_;
  std::vector<Stored> kept_;  ///< Only to reuse its memory.
  bool is_first_ = true;
  bool skips_leading_ = false;
  std::optional<std::int64_t> recovers_at_;  ///< The order at which a gradual refresh is complete.
  std::optional<std::int64_t> intact_from_;  ///< The same, once it is.
};

}  // namespace framejet
