// The part of Run that says which rules each source has, and changes them while it runs.

#include <algorithm>

#include "cascade/rule_lookup.hpp"
#include "config/validation.hpp"
#include "framejet/error.hpp"
#include "framejet/redact.hpp"
#include "pipeline/run.hpp"

namespace framejet {
namespace {

/// Keeps every source's thread, and the page, able to handle all the rules.
constexpr std::size_t kMaxRules = 1000;

auto find_rule(auto& rules, const std::string& name) {
  return std::ranges::find(rules, name, [](const Rule& rule) { return rule.config.name; });
}

bool has_rule(const std::vector<Rule>& rules, const std::string& name) {
  return find_rule(rules, name) != rules.end();
}

/// A rule's `sources` may give a source as it was configured, or by the name in its records.
bool names_source(std::span<const std::string> names, const Source& source) {
  return applies_to(names, source.config) || std::ranges::count(names, source.name) > 0;
}

bool watches(const Rule& rule, const Source& source, const StageTree& tree) {
  return names_source(rule.config.sources, source) &&
         runs_on(tree.at(rule.config.stage), source.config);
}

Rule resolve_new_rule(const RuleConfig& config, const StageTree& tree) {
  check_values(config);
  if (config.name.empty()) {
    throw ConfigError("a rule has no `name`");
  }
  return resolve_rule(config, tree);
}

void check_own_rule(const Rule& rule, const Source& source, const StageTree& tree) {
  if (!watches(rule, source, tree)) {
    throw ConfigError("rule '{}' comes with a source that it or its stage leaves out",
                      rule.config.name);
  }
  check_rule_on_source(rule, source.config);
}

}  // namespace

std::vector<Rule> Run::rules_for(const Source& source, std::span<const Rule> own_rules) const {
  std::vector<Rule> rules;
  std::ranges::copy_if(rules_, std::back_inserter(rules),
                       [&](const Rule& rule) { return watches(rule, source, *tree_); });
  for (const Rule& rule : rules) {
    check_rule_on_source(rule, source.config);
  }
  for (const Rule& rule : own_rules) {
    if (has_rule(rules, rule.config.name)) {
      throw ConfigError("two rules are named '{}'", rule.config.name);
    }
    check_own_rule(rule, source, *tree_);
    rules.push_back(rule);
  }
  return rules;
}

std::vector<Rule> Run::resolve_own_rules(std::span<const RuleConfig> configs) const {
  std::vector<Rule> rules;
  for (const RuleConfig& config : configs) {
    rules.push_back(resolve_new_rule(config, *tree_));
  }
  return rules;
}

std::vector<RuleConfig> Run::rules(const std::string& source) const {
  const std::scoped_lock lock(changes_mutex_);
  std::vector<RuleConfig> configs;
  const std::shared_ptr<SourceHandle> named = registry_.find(source);
  for (const Rule& rule : rules_) {
    if (source.empty() || (named && watches(rule, named->source, *tree_))) {
      configs.push_back(without_logins(rule.config));
    }
  }
  for (const std::shared_ptr<SourceHandle>& handle : registry_.handles()) {
    if (source.empty() || handle == named) {
      for (const Rule& rule : handle->own_rules) {
        configs.emplace_back(rule.config).sources = {handle->source.name};
      }
    }
  }
  return configs;
}

std::shared_ptr<SourceHandle> Run::owner_of_rule(const std::string& name,
                                                 const std::string& source) const {
  if (!source.empty()) {
    std::shared_ptr<SourceHandle> handle = registry_.find(source);
    if (!handle) {
      throw ConfigError("no source is named '{}'", redact_location(source));
    }
    if (has_rule(handle->own_rules, name)) {
      return handle;
    }
    // The caller has not seen this rule among the source's, and would change it unawares.
    if (const auto rule = find_rule(rules_, name);
        rule != rules_.end() && !watches(*rule, handle->source, *tree_)) {
      throw ConfigError("'{}' is the name of a rule for other sources", name);
    }
    return nullptr;
  }
  SourceRegistry::Handles owners = registry_.handles();
  std::erase_if(owners, [&](const auto& handle) { return !has_rule(handle->own_rules, name); });
  if (owners.empty() || has_rule(rules_, name)) {
    return nullptr;
  }
  if (owners.size() > 1) {
    throw ConfigError("{} sources came with a rule named '{}': say which source", owners.size(),
                      name);
  }
  return owners.front();
}

void Run::check_run_rule(const Rule& rule) const {
  const std::string& name = rule.config.name;
  const SourceRegistry::Handles handles = registry_.handles();
  for (const std::string& source : rule.config.sources) {
    const auto is_named = [&](const auto& one) { return names_source({&source, 1}, one->source); };
    if (!config_.awaits_sources() && std::ranges::none_of(handles, is_named)) {
      throw ConfigError("rule '{}' runs on '{}', but no source has that name", name,
                        without_credentials(source));
    }
  }
  for (const std::shared_ptr<SourceHandle>& handle : handles) {
    if (handle->origin != SourceHandle::Origin::kMissing && watches(rule, handle->source, *tree_)) {
      if (has_rule(handle->own_rules, name)) {
        throw ConfigError("the source '{}' came with a rule named '{}'", handle->source.name, name);
      }
      check_rule_on_source(rule, handle->source.config);
    }
  }
}

void Run::post_rules(const std::string& changed, const SourceHandle* owner) {
  for (const std::shared_ptr<SourceHandle>& handle : registry_.handles()) {
    if (handle->origin != SourceHandle::Origin::kMissing) {
      handle->change_rules(rules_for(handle->source, handle->own_rules));
    }
  }
  if (saved_changes_ && owner == nullptr) {
    const auto rule = find_rule(rules_, changed);
    saved_changes_->save_rule(changed,
                              rule != rules_.end() ? std::optional(rule->config) : std::nullopt);
  } else if (saved_changes_ && owner->is_saved) {
    saved_changes_->save_source(owner->source, owner->own_rules);
  }
}

bool Run::put_rule(RuleConfig config, SourceHandle* owner) {
  std::vector<Rule>& rules = owner != nullptr ? owner->own_rules : rules_;
  const auto old = find_rule(rules, config.name);
  const bool is_new = old == rules.end();
  if (is_new && rules.size() >= kMaxRules) {
    throw ConfigError("a run takes at most {} rules", kMaxRules);
  }
  if (!is_new && config.sources == without_logins(old->config).sources) {
    config.sources = old->config.sources;
  }
  Rule rule = resolve_new_rule(config, *tree_);
  if (is_new || config.snapshot != old->config.snapshot) {
    outputs_->plan().check_snapshot(config, /*has_one_source=*/owner != nullptr);
  }
  if (owner != nullptr) {
    check_own_rule(rule, owner->source, *tree_);
  } else {
    check_run_rule(rule);
    tree_->follow_zone(config.name, config.zone);
  }
  (is_new ? rules.emplace_back() : *old) = std::move(rule);
  return is_new;
}

bool Run::erase_rule(const std::string& name, SourceHandle* owner) {
  std::vector<Rule>& rules = owner != nullptr ? owner->own_rules : rules_;
  const auto old = find_rule(rules, name);
  if (old == rules.end()) {
    return false;
  }
  if (owner == nullptr) {
    tree_->follow_zone(name, {});
  }
  rules.erase(old);
  return true;
}

bool Run::set_rule(const RuleConfig& rule, const std::string& source) {
  if (!outputs_) {
    throw ConfigError("the run is ending, and takes no more rules");
  }
  const std::scoped_lock lock(changes_mutex_);
  const std::shared_ptr<SourceHandle> owner = owner_of_rule(rule.name, source);
  const bool is_new = put_rule(rule, owner.get());
  post_rules(rule.name, owner.get());
  return is_new;
}

bool Run::remove_rule(const std::string& name, const std::string& source) {
  const std::scoped_lock lock(changes_mutex_);
  const std::shared_ptr<SourceHandle> owner = owner_of_rule(name, source);
  if (!erase_rule(name, owner.get())) {
    return false;
  }
  post_rules(name, owner.get());
  return true;
}

}  // namespace framejet
