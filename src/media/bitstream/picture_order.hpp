#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

namespace framejet {

/// Reconstructs the picture order count (POC) of H.264 and HEVC from the low bits in slice headers.
class PictureOrder {
 public:
  void restart() {
    anchor_ = 0;
    recent_.clear();
  }

  /// Returns the POC with these low bits that is nearest to the last POC with `is_anchor`.
  std::int64_t unwrap(std::int64_t low, int bits, bool is_anchor) {
    const std::int64_t range = std::int64_t{1} << bits;
    const std::int64_t ahead = (low - anchor_) & (range - 1);
    const std::int64_t count = anchor_ + (ahead > range / 2 ? ahead - range : ahead);
    anchor_ = is_anchor ? count : anchor_;
    return count;
  }

  /// Records a picture's POC. Returns false if it must start a new sequence, because it repeats a
  /// recent POC or lies further back than reordering allows.
  bool add(std::int64_t count) {
    const bool fits = std::ranges::find(recent_, count) == recent_.end() &&
                      (recent_.size() < kRemembered || count > std::ranges::min(recent_));
    if (!fits) {
      recent_.clear();
    } else if (recent_.size() == kRemembered) {
      recent_.pop_front();
    }
    recent_.push_back(count);
    return fits;
  }
  std::size_t remembered() const { return recent_.size(); }

 private:
  static constexpr std::size_t kRemembered = 64;

  std::int64_t anchor_ = 0;
  std::deque<std::int64_t> recent_;
};

}  // namespace framejet
