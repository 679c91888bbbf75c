// What other threads may do to a run while it goes on.

#include <algorithm>

#include "cascade/rule_lookup.hpp"
#include "config/config_check.hpp"
#include "framejet/error.hpp"
#include "media/url.hpp"
#include "pipeline/run.hpp"

namespace framejet {
namespace {

/// URLs that differ only in what is masked are numbered, as at the start. Any other repeat of a
/// name is a ConfigError.
std::string unused_name(const Source& source, const Roster& roster) {
  const std::string& uri = source.config.uri;
  const bool goes_by_url = is_url(uri) && source.name == redact_location(uri);
  std::string name = source.name;
  for (int number = 2; const std::shared_ptr<Member> other = roster.find(name); ++number) {
    if (!goes_by_url || other->source.config.uri == uri) {
      throw ConfigError("there is a source named '{}' already", name);
    }
    name = fmt::format("{}#{}", source.name, number);
  }
  return name;
}

}  // namespace

Status Run::status() const {
  Status status{.seconds = meter_.seconds(), .is_stopping = control_.is_stopping()};
  std::ranges::transform(
      roster_.members(), std::back_inserter(status.sources),
      [](const std::shared_ptr<Member>& member) { return member->state.status(); });
  for (const StageWork& work : stage_work()) {
    // A device that is named twice has the stage twice.
    auto stage = std::ranges::find_if(status.stages, [&](const StageStatus& other) {
      return other.name == work.name && other.device == work.device;
    });
    if (stage == status.stages.end()) {
      stage = status.stages.insert(stage, {.name = work.name, .device = work.device});
    }
    stage->items += work.items;
    stage->batches += work.batches;
    stage->max_batch = std::max(stage->max_batch, work.max_batch);
    stage->device_seconds += work.device_seconds();
  }
  journal_.fill(status);
  if (outputs_) {
    status.outputs = outputs_->summaries();
  }
  return status;
}

/// With those of the run that apply to it.
std::vector<Rule> Run::look_up_own_rules(const SourceConfig& source,
                                         const std::vector<RuleConfig>& configs) const {
  std::vector<Rule> rules = rules_for(source);
  for (const RuleConfig& config : configs) {
    check_values(config);
    if (config.name.empty()) {
      throw ConfigError("a rule has no `name`");
    }
    if (std::ranges::any_of(rules,
                            [&](const Rule& rule) { return rule.config.name == config.name; })) {
      throw ConfigError("two rules are named '{}'", config.name);
    }
    const Rule& rule = rules.emplace_back(look_up(config, *tree_));
    if (!applies_to(config.sources, source) || !runs_on(tree_->at(rule.config.stage), source)) {
      throw ConfigError("rule '{}' comes with a source that it or its stage leaves out",
                        config.name);
    }
  }
  return rules;
}

std::string Run::add_source(const SourceConfig& source, const std::vector<RuleConfig>& rules) {
  constexpr std::string_view kTooLate = "the run is ending, and takes no more sources";
  check_source(source);
  if (!tree_) {
    throw ConfigError("{}", kTooLate);
  }
  const std::vector<Rule> all_rules = look_up_own_rules(source, rules);
  SourceList list = list_sources({&source, 1}, parts_.find_sources);
  if (!list.missing.empty()) {
    throw SourceError("{}", list.missing.front().error);
  }

  const std::scoped_lock lock(adding_mutex_);
  constexpr std::size_t kMostEnded = 256;
  for (const std::shared_ptr<Member>& ended : roster_.trim_ended(kMostEnded)) {
    forget(*ended);
  }
  // A folder stands for several, which join all or none.
  std::vector<Source>& found = list.found;
  auto admitted = found.begin();
  auto enrolled = found.begin();
  try {
    for (; admitted != found.end(); ++admitted) {
      admitted->name = unused_name(*admitted, roster_);
      outputs_->admit(*admitted, rules);
    }
    for (; enrolled != found.end(); ++enrolled) {
      if (!roster_.add(std::make_shared<Member>(*enrolled, all_rules, Member::Origin::kAdded))) {
        throw ConfigError("{}", kTooLate);
      }
      meter_.expect_another();
    }
  } catch (...) {
    std::for_each(enrolled, admitted, [&](const Source& left_out) { outputs_->forget(left_out); });
    throw;
  }
  return found.front().name;
}

bool Run::remove_source(const std::string& name) {
  const std::shared_ptr<Member> member = roster_.find(name);
  if (!member || !roster_.remove(member)) {
    return false;
  }
  forget(*member);
  return true;
}

void Run::forget(const Member& member) {
  meter_.keep_totals_of(member.state.work());
  if (member.origin != Member::Origin::kMissing) {
    outputs_->forget(member.source);
  }
}

bool Run::look_at_next_frame(const std::string& source, std::chrono::milliseconds timeout,
                             const Look& look) {
  const std::shared_ptr<Member> member = roster_.find(source);
  return member && member->state.wait_to_look(look, timeout, member->stop.get_token());
}

void Run::set_share(const std::string& source, double share) {
  if (!(share >= 0 && share <= 1)) {
    throw ConfigError("a source's share must be from 0 to 1, not {}", share);
  }
  if (const std::shared_ptr<Member> member = roster_.find(source)) {
    member->state.set_share(share);
  }
}

void Run::order(const TargetId& target, const std::optional<Box>& box) {
  check_values(TargetConfig{box});
  Roster::Members members = roster_.members();
  std::erase_if(members,
                [](const auto& member) { return member->origin == Member::Origin::kMissing; });
  const auto found = std::ranges::find_if(members, [&](const auto& member) {
    return member->source.name == target.source || (target.source.empty() && members.size() == 1);
  });
  if (found == members.end()) {
    throw ConfigError("a target needs the name of one of the {} sources, not '{}'", members.size(),
                      target.source);
  }
  const Source& source = (*found)->source;
  const StageNode* node =
      target.stage.empty() ? tree_->only(&StageNode::follows) : &tree_->at(target.stage);
  if (node == nullptr || !node->follows() || !runs_on(*node, source.config)) {
    throw ConfigError(
        "a target needs the name of a single-object stage that runs on '{}', not '{}'", source.name,
        target.stage);
  }
  if (target.track < 1) {
    throw ConfigError("a target's track counts from 1, so it cannot be {}", target.track);
  }
  (*found)->orders.give(*node, target.track, box);
}

}  // namespace framejet
