#include "cascade/rule_lookup.hpp"

#include <algorithm>

#include "tasks/labels/labels.hpp"

namespace framejet {
namespace {

const StageNode& watched_stage(const RuleConfig& config, const StageTree& tree) {
  if (!config.stage.empty()) {
    return tree.at(config.stage);
  }
  for (const auto test : {&StageNode::is_tracked, &StageNode::finds_objects}) {
    if (const StageNode* node = tree.only(test)) {
      return *node;
    }
  }
  throw ConfigError("say with `stage` whose objects it watches");
}

bool keeps_class(const StageNode& node, const std::string& label) {
  const std::vector<std::string>& labels = node.traits.labels;
  const auto found = std::ranges::find(labels, label);
  return found != labels.end() &&
         wanted_classes(labels, node.config.classes)[found - labels.begin()] != 0;
}

std::vector<std::string> finders_of(const std::string& name, const StageNode& watched,
                                    const StageTree& tree) {
  std::vector<std::string> finders;
  for (const StageNode& node : tree.nodes()) {
    if (&node != &watched && node.is_within(watched) && node.finds_objects() &&
        (node.name() == name || keeps_class(node, name))) {
      finders.push_back(node.name());
    }
  }
  if (finders.empty()) {
    throw ConfigError("no stage looks for '{}' in '{}': give one that does an `input` or `attach`",
                      name, watched.name());
  }
  return finders;
}

void check_attribute(const StageNode& node, std::span<const std::string> values,
                     const StageNode& watched) {
  if (node.finds_objects() || !node.is_within(watched) || !node.config.report) {
    throw ConfigError("'{}' reports no attribute within the objects of '{}'", node.name(),
                      watched.name());
  }
  if (node.traits.task.gives_class) {
    wanted_classes(node.traits.labels, values);  // Throws for an unknown label.
  }
}

}  // namespace

Rule resolve_rule(const RuleConfig& config, const StageTree& tree) {
  Rule rule = within(fmt::format("rule '{}'", config.name), [&] {
    const StageNode& watched = watched_stage(config, tree);
    if (!watched.finds_objects()) {
      throw ConfigError("it watches the objects of '{}', but the format {} finds none",
                        watched.name(), watched.traits.format);
    }
    Rule found{config, wanted_classes(watched.traits.labels, config.classes), watched.is_tracked()};
    found.config.stage = watched.name();
    for (const auto& [stage, values] : config.when.attributes) {
      check_attribute(tree.at(stage), values, watched);
    }
    for (const auto* names : {&config.when.has, &config.when.missing}) {
      for (const std::string& name : *names) {
        found.finders[name] = finders_of(name, watched, tree);
      }
    }
    return found;
  });
  const RuleEvaluator trial(rule);  // Throws for an incomplete rule, before any source starts.
  return rule;
}

}  // namespace framejet
