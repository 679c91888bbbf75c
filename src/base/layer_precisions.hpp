#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "framejet/engine_options.hpp"

namespace framejet {

/// The wildcards are `*` and `?`.
bool matches_pattern(std::string_view pattern, std::string_view name);

/// Returns the precision that the user pinned for `layer`. The last matching pattern wins.
std::optional<Precision> pinned_precision(std::span<const LayerPrecision> pins,
                                          std::string_view layer);

}  // namespace framejet
