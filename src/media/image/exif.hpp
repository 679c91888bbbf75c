#pragma once

#include <cstdint>
#include <string_view>

#include "base/picture.hpp"

namespace framejet {

/// The first directory of a block of tags in TIFF's layout, which EXIF and a JPEG's index of
/// further pictures both use. Whatever a damaged block lacks reads as empty, or as 0.
class TagDirectory {
 public:
  explicit TagDirectory(std::string_view block) : block_(block) {}

  /// The bytes of a tag's values.
  std::string_view values(int tag) const;
  /// In the block's byte order.
  std::uint64_t number(std::string_view bytes) const;

 private:
  std::string_view block_;
};

/// Upright for a value that EXIF and TIFF do not define.
Orientation tagged_orientation(std::uint64_t value);

/// The block may be empty, and may begin with "Exif\0\0".
Orientation exif_orientation(std::string_view block);

}  // namespace framejet
