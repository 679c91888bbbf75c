#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace framejet::draw {

/// A rendered line of text as an alpha mask, from 0 to 255.
struct TextMask {
  int left = 0;  ///< Relative to the start of the baseline. Up is negative.
  int top = 0;
  int width = 0;
  int height = 0;
  int advance = 0;  ///< Where the next text would start.
  std::vector<std::uint8_t> coverage;
};

/// Renders text of any script with the installed fonts. Not thread-safe.
class Typesetter {
 public:
  /// The whole mask cache is cleared when it would exceed this.
  static constexpr std::size_t kCacheBytes = std::size_t{2} << 20;

  Typesetter();
  ~Typesetter();

  /// `size` is in pixels. The mask is empty if no font is installed. Masks are cached, since the
  /// same names and numbers recur in every frame.
  std::shared_ptr<const TextMask> set(const std::string& text, int size);
  std::size_t cached_bytes() const { return cached_bytes_; }

 private:
  class Faces;

  std::unique_ptr<Faces> faces_;
  std::map<std::pair<int, std::string>, std::shared_ptr<const TextMask>> cache_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace framejet::draw
