#include "pipeline/setting_keys.hpp"

#include <cctype>
#include <numeric>

namespace framejet {
namespace {

/// Levenshtein's distance, without regard to the case of `typed`.
int edit_distance(std::string_view typed, std::string_view known) {
  std::vector<int> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : typed) {
    int diagonal = row[0]++;
    for (std::size_t i = 0; i < known.size(); ++i) {
      const int replaced = diagonal + (std::tolower(letter) == known[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, row[i + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

SettingError unknown_key(const Setting& entry, std::span<const std::string_view> known) {
  const std::string_view typed = std::string_view(entry.key).substr(0, 80);
  const std::string_view nearest = *std::ranges::min_element(
      known, {}, [&](std::string_view name) { return edit_distance(typed, name); });
  return {entry.line,
          fmt::format("unknown key '{}'; the nearest known key is '{}'", typed, nearest)};
}

}  // namespace framejet
