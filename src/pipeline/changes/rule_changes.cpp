#include "pipeline/changes/rule_changes.hpp"

#include <algorithm>
#include <utility>

#include "config/key_table.hpp"
#include "framejet/config_text.hpp"
#include "framejet/redact.hpp"

namespace framejet {

std::string subject_of(const RuleConfig& rule) {
  RuleConfig subject{.name = !rule.line.empty()   ? "line"
                             : !rule.zone.empty() ? "zone"
                                                  : "frame",
                     .stage = rule.stage,
                     .classes = rule.classes,
                     .when = rule.when,
                     .o_is_zero = rule.o_is_zero};
  std::ranges::sort(subject.classes);
  return to_json(without_folders(std::move(subject)));
}

RuleConfig without_folders(RuleConfig rule) {
  kRuleKeys.visit_paths(rule, [](std::string& path) { path.erase(0, path.rfind('/') + 1); });
  return rule;
}

RuleConfig without_logins(RuleConfig rule) {
  for (std::string& name : rule.sources) {
    name = redact_location(name);
  }
  return rule;
}

void RuleInbox::post(std::vector<Rule> rules) {
  const std::scoped_lock lock(mutex_);
  rules_ = std::move(rules);
  has_rules_ = true;
}

std::optional<std::vector<Rule>> RuleInbox::take() {
  if (!has_rules_) {
    return std::nullopt;
  }
  const std::scoped_lock lock(mutex_);
  has_rules_ = false;
  return std::exchange(rules_, {});
}

}  // namespace framejet
