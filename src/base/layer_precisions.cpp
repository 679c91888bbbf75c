#include "base/layer_precisions.hpp"

#include <vector>

namespace framejet {

bool matches_pattern(std::string_view pattern, std::string_view name) {
  // reached[i]: the pattern so far matches the first i characters of the name.
  std::vector<bool> reached(name.size() + 1);
  reached[0] = true;
  for (const char symbol : pattern) {
    std::vector<bool> next(name.size() + 1, symbol == '*' && reached[0]);
    for (std::size_t i = 1; i <= name.size(); ++i) {
      next[i] = symbol == '*' ? next[i - 1] || reached[i]
                              : reached[i - 1] && (symbol == '?' || symbol == name[i - 1]);
    }
    reached = std::move(next);
  }
  return reached.back();
}

std::optional<Precision> pinned_precision(std::span<const LayerPrecision> pins,
                                          std::string_view layer) {
  for (auto pin = pins.rbegin(); pin != pins.rend(); ++pin) {
    if (matches_pattern(pin->pattern, layer)) {
      return pin->precision;
    }
  }
  return std::nullopt;
}

}  // namespace framejet
