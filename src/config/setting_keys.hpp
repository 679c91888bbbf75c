#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/validation.hpp"
#include "config/yaml_node.hpp"

namespace framejet {

/// One row in the table of a mapping's keys.
template <typename Target>
struct SettingKey {
  std::string_view name;
  void (*read)(const YamlNode&, Target&);
};

/// The error for a `key` that is none of `known`, with the nearest of them.
YamlError unknown_key(const YamlNode& entry, std::span<const std::string_view> known);

/// Reads each entry of `mapping` into `target` by its row of `keys`. Throws YamlError.
template <typename Target, std::size_t kCount>
void read_keys(const YamlNode& mapping, const SettingKey<Target> (&keys)[kCount], Target& target) {
  std::vector<std::string_view> names;
  for (const SettingKey<Target>& key : keys) {
    names.push_back(key.name);
  }
  for (const YamlNode& entry : mapping.mapping()) {
    const std::size_t row = std::ranges::find(names, entry.key) - names.begin();
    if (row == kCount) {
      throw unknown_key(entry, names);
    }
    try {
      keys[row].read(entry, target);
      check_values(target);
    } catch (const ConfigError& error) {
      throw YamlError(entry.line, fmt::format("in '{}': {}", entry.key, error.what()));
    }
  }
}

}  // namespace framejet
