#pragma once

#include <cstdint>
#include <vector>

#include "base/picture.hpp"

namespace framejet {

/// The largest side that `box_filtered` takes, so that a row of 8-bit sums fits 16 bits.
inline constexpr int kMaxBoxSide = 64;

/// Whether squares of `side` pixels tile the picture, and each has whole samples of chroma.
bool can_box_filter(const Picture& picture, int side);

/// A smaller picture, of which each pixel is the mean of such a square. `samples` holds it.
Picture box_filtered(const Picture& picture, int side, std::vector<std::uint8_t>& samples);

}  // namespace framejet
