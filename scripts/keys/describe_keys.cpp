// Prints the table of keys as JSON, for generate.py.

#include <iostream>
#include <nlohmann/json.hpp>

#include "framejet/keys.hpp"

namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::vector<framejet::KeyInfo>& keys) {
  Json described = Json::array();
  for (const framejet::KeyInfo& key : keys) {
    const auto& range = key.traits.range;
    described.push_back({{"name", key.name},
                         {"help", key.help},
                         {"type", key.type.name},
                         {"minimum", range ? Json(range->min) : Json()},
                         {"maximum", range ? Json(range->max) : Json()},  // Infinity is null.
                         {"default", key.default_value},
                         {"fallback", key.traits.fallback},
                         {"choices", key.choices},
                         {"sinks", key.sinks},
                         {"shorthand", key.shorthand},
                         {"keys", describe(key.keys)}});
  }
  return described;
}

}  // namespace

int main() {
  constexpr const char* kScopes[] = {"run", "source", "stage", "engine"};
  Json options = Json::array();
  for (const framejet::OptionInfo& option : framejet::pipeline_options()) {
    options.push_back({{"scope", kScopes[static_cast<int>(option.scope)]},
                       {"path", option.path},
                       {"flag", option.flag},
                       {"keyword", option.keyword}});
  }
  std::cout << Json{{"keys", describe(framejet::pipeline_keys())}, {"options", options}} << '\n';
}
