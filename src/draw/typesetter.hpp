#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace framejet::draw {

/// A line of text as how much of each pixel its ink covers, from 0 to 255.
struct TextMask {
  int left = 0;  ///< Of the first pixel, from the start of the baseline. Up is negative.
  int top = 0;
  int width = 0;
  int height = 0;
  int advance = 0;  ///< Where the next text would start.
  std::vector<std::uint8_t> coverage;
};

/// Turns text of any script into pixels, with the installed fonts. One thread at a time.
class Typesetter {
 public:
  /// Past this, all that was kept is dropped.
  static constexpr std::size_t kCacheBytes = std::size_t{2} << 20;

  Typesetter();
  ~Typesetter();

  /// `size` is the font's, in pixels. Without fonts the mask is empty. Results are kept, since the
  /// same few names and numbers recur in every frame.
  std::shared_ptr<const TextMask> set(const std::string& text, int size);
  std::size_t cached_bytes() const { return cached_bytes_; }

 private:
  class Faces;

  std::unique_ptr<Faces> faces_;
  std::map<std::pair<int, std::string>, std::shared_ptr<const TextMask>> cache_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace framejet::draw
