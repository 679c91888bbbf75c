#include "pipeline/setting_keys.hpp"

#include <algorithm>

#include "core/strings.hpp"

namespace framejet {

SettingError unknown_key(const Setting& entry, std::span<const std::string_view> known) {
  const std::string_view typed = std::string_view(entry.key).substr(0, 80);
  const std::string_view nearest = *std::ranges::min_element(
      known, {}, [&](std::string_view name) { return spelling_distance(typed, name); });
  return {entry.line,
          fmt::format("unknown key '{}'; the nearest known key is '{}'", typed, nearest)};
}

}  // namespace framejet
