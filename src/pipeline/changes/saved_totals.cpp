#include "pipeline/changes/saved_totals.hpp"

#include <nlohmann/json.hpp>

#include "base/io/disk_cache.hpp"
#include "base/log.hpp"
#include "pipeline/changes/rule_changes.hpp"

namespace framejet {

SavedTotals::SavedTotals(store::EventWriter& store, std::string source,
                         std::span<RuleEvaluator> rules)
    : store_(store), source_(std::move(source)) {
  try {
    store::EventReader reader(store_.path());
    for (const auto& [name, definition] : reader.settings(store::SettingKind::kCounted)) {
      if (name == source_) {
        nlohmann::json::parse(definition).get_to(subjects_);
      }
    }
    for (const store::RuleTotal& total : reader.totals(source_)) {
      RuleTotals& totals = saved_[total.rule];
      (total.direction == "in" ? totals.in : totals.out)[total.label] = total.count;
    }
  } catch (const std::exception& error) {
    log::warning("{}: its rules count from 0, since the store fails: {}", source_, error.what());
  }
  follow(rules);
  for (RuleEvaluator& rule : rules) {
    rule.continue_from(saved_[rule.config().name]);
  }
}

void SavedTotals::follow(std::span<const RuleEvaluator> rules) {
  std::map<std::string, std::string> earlier = std::exchange(subjects_, {});
  for (const RuleEvaluator& rule : rules) {
    subjects_[rule.config().name] = content_hash(subject_of(rule.config()));
  }
  if (subjects_ == earlier) {
    return;
  }
  std::erase_if(saved_, [&](const auto& entry) {
    const std::string& name = entry.first;
    const bool is_stale = !subjects_.contains(name) || subjects_[name] != earlier[name];
    if (is_stale) {
      store_.remove_totals(source_, name);
    }
    return is_stale;
  });
  constexpr auto kLenient = nlohmann::json::error_handler_t::replace;
  store_.save_setting(store::SettingKind::kCounted,
                      {source_, nlohmann::json(subjects_).dump(-1, ' ', false, kLenient)});
}

std::vector<store::RuleTotal> SavedTotals::take_changes(std::span<const RuleEvaluator> rules) {
  std::vector<store::RuleTotal> changes;
  for (const RuleEvaluator& rule : rules) {
    const std::string& name = rule.config().name;
    const auto compare = [&](const char* direction, const LabelCounts& now, LabelCounts& saved) {
      if (now != saved) {
        saved = now;
        for (const auto& [label, count] : now) {
          changes.push_back({source_, name, direction, label, count});
        }
      }
    };
    compare("in", rule.totals().in, saved_[name].in);
    compare("out", rule.totals().out, saved_[name].out);
  }
  return changes;
}

store::EventWriter::Commit SavedTotals::forget(store::EventWriter& store,
                                               const std::string& source) {
  store.remove_totals(source, "");
  return store.remove_setting(store::SettingKind::kCounted, source);
}

}  // namespace framejet
