#include "model/builder/network_config.hpp"

#include <nlohmann/json.hpp>

#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

std::string python_string(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      literal += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      literal += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
  }
  return literal + "'";
}

}  // namespace

NetworkConfig::NetworkConfig(std::string_view json) {
  const auto root = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!root.is_object()) {
    throw ModelError("config.json is not a JSON object");
  }
  for (const auto& item : root.items()) {
    if (item.value().is_primitive()) {
      settings_[item.key()] =
          item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
    }
  }
  if (!root.contains("id2label")) {
    return;
  }
  for (const auto& item : root["id2label"].items()) {
    const int number = parse_integer<int>(item.key()).value_or(-1);
    if (number < 0 || !item.value().is_string()) {
      throw ModelError("config.json: id2label must give a name for each class number");
    }
    labels_[number] = item.value().get<std::string>();
  }
}

std::string NetworkConfig::text(const std::string& key, std::string_view fallback) const {
  return settings_.contains(key) ? settings_.at(key) : std::string(fallback);
}

int NetworkConfig::count(const std::string& key) const {
  const int number = parse_integer<int>(text(key)).value_or(0);
  if (number < 1) {
    throw ModelError("config.json: {} is {}; it must be a positive number", key,
                     text(key, "missing"));
  }
  return number;
}

std::string NetworkConfig::class_names() const {
  std::string names;
  for (const auto& [number, label] : labels_) {
    names += fmt::format("{}{}: {}", names.empty() ? "{" : ", ", number, python_string(label));
  }
  return names.empty() ? names : names + "}";
}

}  // namespace framejet
