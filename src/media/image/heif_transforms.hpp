#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/picture.hpp"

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

/// Whether the file has a track of frames, which libheif 1.15 does not read.
bool has_heif_sequence(std::string_view content);

}  // namespace framejet
