#pragma once

#include <cstdint>
#include <string_view>

namespace framejet {

/// Reads bit fields from an H.264 or HEVC NAL unit, skipping emulation prevention bytes. After a
/// read past the end or a value out of range, `has_failed` is true and all reads return 0.
class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : rest_(bytes) {}

  bool has_failed() const { return has_failed_; }
  void fail() {
    has_failed_ = true;
    rest_ = {};
    bits_left_ = 0;
  }

  bool flag() { return (bits_left_ > 0 || load_byte()) && (byte_ >> --bits_left_ & 1) != 0; }
  /// Reads up to 32 bits.
  std::int64_t bits(int count) {
    std::int64_t value = 0;
    for (int i = 0; i < count; ++i) {
      value = 2 * value + (flag() ? 1 : 0);
    }
    return value;
  }
  void skip(std::int64_t count) {
    while (count > bits_left_) {
      count -= bits_left_;
      if (!load_byte()) {
        return;
      }
    }
    bits_left_ -= static_cast<int>(count);
  }

  /// An unsigned Exp-Golomb code.
  std::int64_t ue() {
    int zeros = 0;
    while (!flag()) {
      if (++zeros == 32) {
        fail();
        return 0;
      }
    }
    return (std::int64_t{1} << zeros) - 1 + bits(zeros);
  }
  int ue_up_to(int max) {
    const std::int64_t value = ue();
    if (value > max) {
      fail();
    }
    return has_failed_ ? 0 : static_cast<int>(value);
  }
  /// A signed Exp-Golomb code.
  std::int64_t se() {
    const std::int64_t code = ue();
    return code % 2 == 1 ? (code + 1) / 2 : -code / 2;
  }
  /// Skips ue(v) or se(v) codes.
  void skip_codes(int count) {
    for (int i = 0; i < count; ++i) {
      ue();
    }
  }

 private:
  bool load_byte() {
    if (zero_bytes_ >= 2 && rest_.starts_with('\3')) {
      rest_.remove_prefix(1);
      zero_bytes_ = 0;
    }
    if (rest_.empty()) {
      fail();
      return false;
    }
    byte_ = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    zero_bytes_ = byte_ == 0 ? zero_bytes_ + 1 : 0;
    bits_left_ = 8;
    return true;
  }

  std::string_view rest_;
  unsigned byte_ = 0;
  int bits_left_ = 0;
  int zero_bytes_ = 0;  ///< Consecutive zero bytes just read.
  bool has_failed_ = false;
};

}  // namespace framejet
