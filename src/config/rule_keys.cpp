#include "analytics/rule_evaluator.hpp"
#include "config/fields.hpp"
#include "sinks/event_words.hpp"

namespace framejet {
namespace {

/// Reads `when`. Every key but `has` and `missing` names a stage.
void read_condition(const YamlNode& node, RuleConfig& rule) {
  for (const YamlNode& entry : node.mapping()) {
    std::vector<std::string>& values = entry.key == "has"       ? rule.when.has
                                       : entry.key == "missing" ? rule.when.missing
                                                                : rule.when.attributes[entry.key];
    values = entry.texts();
    if (values.empty()) {
      throw ConfigError("'{}' has no value", entry.key);
    }
  }
}

void read_event_types(const YamlNode& node, RuleConfig& rule) {
  rule.events.clear();
  for (const std::string& word : node.texts()) {
    rule.events.push_back(choose<Event::Type>("event", word, kEventTypeWords));
  }
}

std::string read_snapshot(const YamlNode& node) {
  return node.text_or_boolean("snapshots/{source}/{rule}-{id}.jpg");
}

constexpr Key<RuleConfig> kRuleRows[] = {
    {"name", as::text<&RuleConfig::name>, "The name that the rule's events carry."},
    {"stage",
     as::text<&RuleConfig::stage>,
     "The stage whose objects the rule watches, at any depth.",
     {.fallback = "the only tracked stage"}},
    {"sources", as::names<&RuleConfig::sources>, "The sources to watch.", {.fallback = "all"}},
    {"classes",
     as::names<&RuleConfig::classes>,
     "The labels or numbers to watch.",
     {.fallback = "all"}},
    {"line", as::parsed<read_points, &RuleConfig::line>({"line"}),
     "A line to count at. If it runs from left to right, `in` is downwards."},
    {"zone",
     as::parsed<read_points, &RuleConfig::zone>({"polygon"}),
     "An area to watch. Not with `line`.",
     {.fallback = "the whole frame"}},
    {"anchor", as::choice<kAnchorWords, &RuleConfig::anchor>(),
     "The point of a box that is tested: its centre, or the middle of a side."},
    {"direction",
     as::choice<kDirectionWords, &RuleConfig::direction>(),
     "The only crossings of a line to report.",
     {.fallback = "both"}},
    {"when",
     {{"condition"}, read_condition},
     "What an object `has` or is `missing`. Any other key is a stage, with its accepted values."},
    {"for", as::duration<&RuleConfig::for_seconds>,
     "How long an object must be in the zone and meet `when`. Not with `line`."},
    {"cooldown", as::duration<&RuleConfig::cooldown_seconds>,
     "The minimum time between two alarms, crossings or entries of one track."},
    {"events",
     {.type = {"choices"}, .read = read_event_types, .describe = as::words<kEventTypeWords>},
     "The types of event to report.",
     {.fallback = "those that suit the rule"}},
    {"snapshot", as::parsed<read_snapshot, &RuleConfig::snapshot>(as::kPathOrBoolean),
     "A .jpg or .png for each event's annotated frame, with its object tinted red. It may hold "
     "`{source}`, `{frame}`, `{rule}`, `{track}` and `{id}`. `true` is "
     "`snapshots/{source}/{rule}-{id}.jpg`."},
};

}  // namespace

constexpr KeyTable<RuleConfig> kRuleKeys{kRuleRows, check_rule};

std::vector<Position> read_points(const YamlNode& node) {
  std::vector<Position> points;
  for (const YamlNode& point : node.list()) {
    if (point.kind != YamlNode::Kind::kList || point.items.size() != 2) {
      throw ConfigError("expected points as fractions of the frame, as in [[0, 0.5], [1, 0.5]]");
    }
    points.push_back({point.items[0].number(), point.items[1].number()});
  }
  return points;
}

}  // namespace framejet
