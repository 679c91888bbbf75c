#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "framejet/engine_options.hpp"

namespace framejet {

/// As a LayerPrecision's.
bool matches_pattern(std::string_view pattern, std::string_view name);

/// That of the last pin that matches.
std::optional<Precision> pinned_precision(std::span<const LayerPrecision> pins,
                                          std::string_view layer);

}  // namespace framejet
