#pragma once

// The value types for rows of a key table, such as `as::number<&StageConfig::score>`. A nested
// struct's member is named by two member pointers. Any member may be a std::optional.

#include <cmath>

#include "config/key_table.hpp"

namespace framejet {

inline constexpr std::string_view kAnchorWords[] = {"bottom", "center", "top", "left", "right"};

std::vector<Position> read_points(const YamlNode& node);

template <typename Number>
void check_range(std::string_view key, Number value, KeyRange range) {
  // A float is compared with the bounds as floats: -0.4F is less than -0.4.
  using Real = std::conditional_t<std::is_same_v<Number, float>, float, double>;
  if (!std::isfinite(value) || value < Real(range.min) || value > Real(range.max)) {
    throw std::isinf(range.max)
        ? ConfigError("{} must be {} or more, not {}", key, range.min, value)
        : ConfigError("{} must be from {} to {}, not {}", key, range.min, range.max, value);
  }
}

namespace as {

/// A vector, an optional or a single value, as a span.
auto elements(auto& member) {
  if constexpr (requires { std::remove_cvref_t<decltype(member)>().emplace_back(); }) {
    return std::span(member);
  } else if constexpr (requires { member.has_value(); }) {
    return std::span(member ? &*member : nullptr, member ? 1 : 0);
  } else {
    return std::span(&member, 1);
  }
}

template <typename Config, typename Type>
Config owner_of(Type Config::*);

template <auto kOuter, auto... kInner>
struct MemberTraits {
  using Config = decltype(owner_of(kOuter));
  static auto& of(auto& config) { return ((config.*kOuter).*....*kInner); }
  static bool is_given(const Config& config) {
    const Config defaults{};
    return of(config) != of(defaults);
  }
};

/// A key with a parser of its own: the member is set to `kParse(node)`.
template <auto kParse, auto... kMember>
constexpr auto parsed(ValueType type) {
  using M = MemberTraits<kMember...>;
  using Config = typename M::Config;
  using Value = typename decltype(elements(M::of(std::declval<Config&>())))::value_type;
  Field<Config> field{.type = type, .is_given = M::is_given};
  field.read = [](const YamlNode& node, Config& to) { M::of(to) = std::invoke(kParse, node); };
  if constexpr (std::is_arithmetic_v<Value>) {
    field.check = [](const Config& config, std::string_view key, const KeyTraits& traits) {
      for (const Value value : elements(M::of(config))) {
        if (traits.range) {
          check_range(key, value, *traits.range);
        }
      }
    };
  }
  if constexpr (std::is_same_v<Value, std::string>) {
    if (type.is_path) {
      field.visit_paths = [](Config& config, const PathVisitor& visit) {
        std::ranges::for_each(elements(M::of(config)), visit);
      };
    }
  }
  if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    field.describe = [](KeyInfo& info) {
      const Config defaults{};
      for (const Value& value : elements(M::of(defaults))) {
        info.default_value = fmt::format("{}", value);
      }
    };
  }
  return field;
}

template <auto... kMember>
constexpr auto boolean = parsed<&YamlNode::boolean, kMember...>({"boolean", FlagForm::kSwitch});
template <auto... kMember>
constexpr auto integer = parsed<&YamlNode::integer, kMember...>({"integer"});
template <auto... kMember>
constexpr auto number = parsed<&YamlNode::number, kMember...>({"number"});
/// A key such as "1h30m", stored as seconds.
template <auto... kMember>
constexpr auto duration = parsed<&YamlNode::seconds, kMember...>({"duration"});
/// A key such as "2GiB", stored as bytes.
template <auto... kMember>
constexpr auto size = parsed<&YamlNode::bytes, kMember...>({"size"});
template <auto... kMember>
constexpr auto text = parsed<&YamlNode::text, kMember...>({"text"});
template <auto... kMember>
constexpr auto names = parsed<&YamlNode::texts, kMember...>({"names", FlagForm::kNames});
template <auto... kMember>
constexpr auto path = parsed<&YamlNode::text, kMember...>({"path", FlagForm::kValue, true});
template <auto... kMember>
constexpr auto paths = parsed<&YamlNode::texts, kMember...>({"paths", FlagForm::kList, true});

inline constexpr ValueType kPathOrBoolean{"path_or_boolean", FlagForm::kValue, true};

template <const auto& kWords>
void words(KeyInfo& info) {
  info.choices.assign(std::begin(kWords), std::end(kWords));
}

/// An enumeration whose values are in the order of `kWords`.
template <const auto& kWords, auto... kMember>
constexpr auto choice() {
  using M = MemberTraits<kMember...>;
  using Config = typename M::Config;
  using Enum = typename decltype(elements(M::of(std::declval<Config&>())))::value_type;
  Field<Config> field{.type = {"choice"}, .is_given = M::is_given};
  field.read = [](const YamlNode& node, Config& config) {
    M::of(config) = choose<Enum>(node.key, node.text(), kWords);
  };
  field.describe = [](KeyInfo& info) {
    words<kWords>(info);
    const Config defaults{};
    for (const Enum value : elements(M::of(defaults))) {
      info.default_value = kWords[static_cast<int>(value)];
    }
  };
  return field;
}

/// A struct, or a vector of structs, with its own table. A list replaces the vector's elements.
template <const auto& kTable, auto... kMember>
constexpr auto nested(ValueType type = {"mapping"}) {
  using M = MemberTraits<kMember...>;
  using Config = typename M::Config;
  Field<Config> field{type};
  field.read = [](const YamlNode& node, Config& config) { kTable.read(node, M::of(config)); };
  field.check = [](const Config& config, std::string_view, const KeyTraits&) {
    for (const auto& element : elements(M::of(config))) {
      kTable.check(element);
    }
  };
  field.visit_paths = [](Config& config, const PathVisitor& visit) {
    for (auto& element : elements(M::of(config))) {
      kTable.visit_paths(element, visit);
    }
  };
  field.is_given = [](const Config& config) {
    return std::ranges::any_of(elements(M::of(config)), [](const auto& element) {
      return !kTable.given_keys(element).empty();
    });
  };
  field.describe = [](KeyInfo& info) {
    info.keys = kTable.describe();
    info.shorthand = kTable.shorthand;
  };
  return field;
}

}  // namespace as
}  // namespace framejet
