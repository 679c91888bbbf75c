#include "config/rule_keys.hpp"

#include "base/text/choices.hpp"
#include "config/setting_keys.hpp"
#include "sinks/event_words.hpp"

namespace framejet {
namespace {

/// Every key but `has` and `missing` is the name of a stage.
void read_condition(const YamlNode& in, RuleConfig& rule) {
  for (const YamlNode& entry : in.mapping()) {
    std::vector<std::string>& values = entry.key == "has"       ? rule.when.has
                                       : entry.key == "missing" ? rule.when.missing
                                                                : rule.when.attributes[entry.key];
    values = entry.texts();
    if (values.empty()) {
      throw ConfigError("'{}' has no value", entry.key);
    }
  }
}

void read_event_types(const YamlNode& in, RuleConfig& rule) {
  rule.events.clear();
  for (const std::string& word : in.texts()) {
    rule.events.push_back(choose<Event::Type>("event", word, kEventTypeWords));
  }
}

void read_direction(const YamlNode& in, RuleConfig& rule) {
  rule.direction = choose<Event::Direction>("direction", in.text(), kDirectionWords);
}

constexpr std::string_view kUsualSnapshotPath = "snapshots/{source}/{rule}-{id}.jpg";

constexpr SettingKey<RuleConfig> kRuleKeys[] = {
    {"name", [](auto& in, auto& out) { out.name = in.text(); }},
    {"stage", [](auto& in, auto& out) { out.stage = in.text(); }},
    {"sources", [](auto& in, auto& out) { out.sources = in.texts(); }},
    {"classes", [](auto& in, auto& out) { out.classes = in.texts(); }},
    {"line", [](auto& in, auto& out) { out.line = read_positions(in); }},
    {"zone", [](auto& in, auto& out) { out.zone = read_positions(in); }},
    {"anchor", [](auto& in, auto& out) { out.anchor = read_anchor(in); }},
    {"direction", read_direction},
    {"when", read_condition},
    {"for", [](auto& in, auto& out) { out.for_seconds = in.seconds(); }},
    {"cooldown", [](auto& in, auto& out) { out.cooldown_seconds = in.seconds(); }},
    {"events", read_event_types},
    {"snapshot", [](auto& in, auto& out) { out.snapshot = in.text_or_flag(kUsualSnapshotPath); }},
};

}  // namespace

void read_rule(const YamlNode& mapping, RuleConfig& rule) { read_keys(mapping, kRuleKeys, rule); }

std::vector<Position> read_positions(const YamlNode& list) {
  std::vector<Position> positions;
  for (const YamlNode& point : list.list()) {
    if (point.kind != YamlNode::Kind::kList || point.items.size() != 2) {
      throw ConfigError("expected points as fractions of the frame, as in [[0, 0.5], [1, 0.5]]");
    }
    positions.push_back({point.items[0].number(), point.items[1].number()});
  }
  return positions;
}

Anchor read_anchor(const YamlNode& word) {
  constexpr std::string_view kWords[] = {"bottom", "center", "top", "left", "right"};
  return choose<Anchor>("anchor", word.text(), kWords);
}

}  // namespace framejet
