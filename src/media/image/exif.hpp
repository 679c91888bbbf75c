#pragma once

#include <cstdint>
#include <string_view>

#include "base/picture.hpp"

namespace framejet {

/// Reads the first IFD of a TIFF-style tag block, as used by EXIF and the Multi-Picture Format.
/// Anything missing from a damaged block reads as empty or 0.
class TagDirectory {
 public:
  explicit TagDirectory(std::string_view block) : block_(block) {}

  std::string_view values(int tag) const;
  /// Decodes an integer in the block's byte order.
  std::uint64_t number(std::string_view bytes) const;

 private:
  std::string_view block_;
};

/// Undefined EXIF or TIFF values mean upright.
Orientation tagged_orientation(std::uint64_t value);

/// The block may be empty, and may begin with "Exif\0\0".
Orientation exif_orientation(std::string_view block);

}  // namespace framejet
