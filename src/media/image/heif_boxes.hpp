#pragma once

// Parses the HEIF boxes that older versions of libheif misread or do not expose.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/picture.hpp"

namespace framejet {

/// The crop and orientation of a stored HEIF picture.
struct HeifView {
  int left = 0;
  int top = 0;
  Size size;
  Orientation orientation = Orientation::kUpright;
};

/// Applies the `clap`, `irot` and `imir` properties of an item, by default the primary one. libheif
/// 1.15 does not expose them, and cannot mirror samples of more than 8 bits.
HeifView heif_view(std::string_view content, std::optional<std::uint32_t> item, Size stored);

/// Reads the item's `pixi` property, which a few writers get wrong.
bool is_grey_heif_item(std::string_view content, std::uint32_t item);

/// Disables the references from thumbnails, auxiliary images and metadata in `content`. Since iOS
/// 18 they also point to an HDR item, which makes libheif before 1.18 reject the file. Returns the
/// ids of those items and of grid tiles, which are not pictures in their own right.
std::set<std::uint32_t> detach_heif_extras(std::string& content);

/// True if the file has a video track, which libheif 1.15 cannot read.
bool has_heif_sequence(std::string_view content);

}  // namespace framejet
