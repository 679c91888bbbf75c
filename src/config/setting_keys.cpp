#include "config/setting_keys.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace framejet {

YamlError unknown_key(const YamlNode& entry, std::span<const std::string_view> known) {
  // Without a space after its colon, a key takes in its value, which may be a password.
  const std::size_t end = std::min<std::size_t>(entry.key.find_first_of(":= "), 80);
  const std::string_view typed = std::string_view(entry.key).substr(0, end);
  const std::string_view nearest = *std::ranges::min_element(
      known, {}, [&](std::string_view name) { return edit_distance(typed, name); });
  if (entry.key.find('@') < end) {  // In braces, a comma in a URL's password starts a new key.
    return {entry.line, "unknown key with an '@' in it; a URL needs quotes"};
  }
  if (typed == nearest) {
    return {entry.line, fmt::format("write a colon and a space after the key '{}'", typed)};
  }
  return {entry.line, fmt::format("unknown key '{}{}'; the nearest known key is '{}'", typed,
                                  end < entry.key.size() ? "..." : "", nearest)};
}

}  // namespace framejet
