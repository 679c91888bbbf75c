#pragma once

// What an older libheif misreads in the boxes of a HEIF file, or does not tell.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/picture.hpp"

namespace framejet {

/// The part of a stored picture that is shown, and what makes it upright.
struct HeifView {
  int left = 0;
  int top = 0;
  Size size;
  Orientation orientation = Orientation::kUpright;
};

/// Follows the `clap`, `irot` and `imir` properties of an item, by default the primary one. libheif
/// 1.15 cannot mirror more than 8 bits, and does not tell of these properties.
HeifView heif_view(std::string_view content, std::optional<std::uint32_t> item, Size stored);

/// By the item's `pixi` property, which a few writers get wrong.
bool is_grey_heif_item(std::string_view content, std::uint32_t item);

/// Voids the references from thumbnails, auxiliary images and metadata to their pictures. Since
/// iOS 18, an iPhone's also lead to an item for HDR, for which libheif before 1.18 refuses the
/// whole file. Returns the items that only serve another: those, and the tiles of a grid.
std::set<std::uint32_t> detach_heif_extras(std::string& content);

/// Whether the file has a track of frames, which libheif 1.15 does not read.
bool has_heif_sequence(std::string_view content);

}  // namespace framejet
