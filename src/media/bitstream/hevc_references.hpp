#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "media/bitstream/hevc_headers.hpp"
#include "media/bitstream/picture_order.hpp"
#include "media/bitstream/picture_status.hpp"

namespace framejet {

/// Simulates HEVC's decoded picture buffer without pixels. Each picture lists its references, so a
/// loss damages only the pictures that depend on it.
class HevcReferences {
 public:
  /// Call for every picture, in decoding order.
  PictureStatus check(const HevcPicture& picture);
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
  std::vector<Stored> kept_;  ///< Scratch space for the next `stored_`, to avoid allocations.
  bool is_first_ = true;
  bool skips_leading_ = false;
  /// The POC at which a running intra refresh completes.
  std::optional<std::int64_t> recovers_at_;
  std::optional<std::int64_t> intact_from_;  ///< The POC at which the last intra refresh completed.
};

}  // namespace framejet
