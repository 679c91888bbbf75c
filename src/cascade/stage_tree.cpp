#include "cascade/stage_tree.hpp"

#include <algorithm>

#include "base/text/strings.hpp"
#include "cascade/stage_checks.hpp"
#include "framejet/error.hpp"
#include "tasks/labels/labels.hpp"

namespace framejet {
namespace {

template <typename Stages, typename Name>
[[noreturn]] void refuse_stage_name(const std::string& name, const Stages& stages, Name name_of) {
  throw ConfigError("no stage is named '{}'; the names are '{}'", name,
                    join(stages, "', '", name_of));
}

class ParentsFirst {
 public:
  explicit ParentsFirst(std::span<const StageConfig> stages) : stages_(stages) {}

  void visit(int position) {
    if (std::ranges::count(order, position) > 0) {
      return;
    }
    const StageConfig& stage = stages_[position];
    if (const auto first = std::ranges::find(path_, position); first != path_.end()) {
      std::string cycle;
      for (auto link = first; link != path_.end(); ++link) {
        cycle += fmt::format("'{}' takes ", stages_[*link].name);
      }
      throw ConfigError("the stages form a cycle: {}'{}'", cycle, stage.name);
    }
    path_.push_back(position);
    visit_link(stage, "input", stage.input);
    visit_link(stage, "attach", stage.attach);
    path_.pop_back();
    order.push_back(position);
  }

  std::vector<int> order;

 private:
  void visit_link(const StageConfig& stage, std::string_view key, const std::string& name) {
    const auto linked = std::ranges::find(stages_, name, &StageConfig::name);
    if (name.empty()) {
      return;
    }
    if (linked == stages_.end()) {
      within(fmt::format("in `{}` of stage '{}'", key, stage.name),
             [&] { refuse_stage_name(name, stages_, &StageConfig::name); });
    }
    visit(static_cast<int>(linked - stages_.begin()));
  }

  std::span<const StageConfig> stages_;
  std::vector<int> path_;
};

std::vector<Position> zone_of_rule(const std::string& name, std::span<const RuleConfig> rules) {
  const auto rule = std::ranges::find(rules, name, &RuleConfig::name);
  if (rule == rules.end() || rule->zone.empty()) {
    throw ConfigError("`zone` is '{}', but no rule of that name has a zone", name);
  }
  return rule->zone;
}

void plan_inputs_of(StageNode& node, std::span<const RuleConfig> rules) {
  StageConfig& config = node.config;
  if (node.input != nullptr) {
    node.takes = wanted_classes(node.input->traits.labels, config.where.classes);
  }
  node.find_regions = node.traits.task.plan_regions(
      config, node.traits, node.input != nullptr ? &node.input->traits : nullptr);
  if (!config.where.zone_of_rule.empty()) {
    config.where.zone = zone_of_rule(config.where.zone_of_rule, rules);
  }
}

/// The tracker needs embeddings before it assigns tracks, which rules out `async` and `until`.
bool can_give_appearance(const StageNode& node) {
  return node.traits.task.gives_appearance && node.input != nullptr && node.input->config.track &&
         !node.config.async && !node.config.until;
}

}  // namespace

bool StageNode::reports_endings() const {
  return config.end_events.value_or(!children.empty() || !config.best_crop.empty());
}

bool StageNode::is_within(const StageNode& ancestor) const {
  return nearest([&](const StageNode& node) { return &node == &ancestor; }) != nullptr;
}

bool StageNode::is_async() const {
  return nearest([](const StageNode& node) { return node.config.async; }) != nullptr;
}

std::vector<int> parents_first(std::span<const StageConfig> stages) {
  ParentsFirst sorter(stages);
  for (int position = 0; position < std::ssize(stages); ++position) {
    sorter.visit(position);
  }
  return sorter.order;
}

StageTree::StageTree(const PipelineConfig& config, std::span<const ModelTraits> traits) {
  for (const int position : parents_first(config.stages)) {
    const StageConfig& stage = config.stages[position];
    StageNode& node = nodes_.emplace_back(StageNode{.index = static_cast<int>(nodes_.size()),
                                                    .config = stage,
                                                    .traits = traits[position],
                                                    .input = find(stage.input),
                                                    .host = find(stage.attach)});
    within(fmt::format("stage '{}'", stage.name), [&] {
      check_place(node);
      plan_inputs_of(node, config.rules);
    });
    if (node.parent() != nullptr) {
      StageNode& parent = nodes_[node.parent()->index];
      parent.children.push_back(&node);
      if (parent.appearance == nullptr && can_give_appearance(node)) {
        parent.appearance = &node;
      }
    }
  }
  for (const StageNode& node : nodes_) {
    within(fmt::format("stage '{}'", node.name()), [&] { check_targets(node, *this); });
  }
}

const StageNode* StageTree::find(const std::string& name) const {
  const auto found = std::ranges::find(nodes_, name, &StageNode::name);
  return name.empty() || found == nodes_.end() ? nullptr : &*found;
}

const StageNode& StageTree::at(const std::string& name) const {
  const StageNode* node = find(name);
  if (node == nullptr) {
    refuse_stage_name(name, nodes_, &StageNode::name);
  }
  return *node;
}

const StageNode* StageTree::only(bool (StageNode::*test)() const) const {
  return std::ranges::count_if(nodes_, test) == 1 ? &*std::ranges::find_if(nodes_, test) : nullptr;
}

}  // namespace framejet
