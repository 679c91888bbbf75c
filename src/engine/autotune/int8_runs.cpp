#include "engine/autotune/int8_runs.hpp"

#include <algorithm>

namespace framejet {
namespace {

struct Group {
  std::set<std::string> names;
  std::set<int> buffers;
  bool has_plugin = false;

  bool meets(const Group& other) const {
    return std::ranges::any_of(names,
                               [&](const auto& name) { return other.names.contains(name); }) ||
           std::ranges::any_of(buffers, [&](int buffer) { return other.buffers.contains(buffer); });
  }
};

Group group_of(const Plan& plan, const Node& node) {
  Group group{{node.name}, {}, std::holds_alternative<op::Custom>(node.op)};
  for (const std::vector<ValueId>* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (plan.placements[value].layout.scale > 0) {
        group.buffers.insert(plan.placements[value].buffer);
      }
    }
  }
  return group;
}

}  // namespace

std::vector<Int8Run> find_int8_runs(const Plan& plan) {
  std::vector<Group> groups;
  for (const Step& step : plan.steps) {
    Group joined = group_of(plan, plan.graph.nodes[step.node]);
    if (joined.buffers.empty()) {
      continue;
    }
    const auto met = std::stable_partition(
        groups.begin(), groups.end(), [&](const Group& group) { return !joined.meets(group); });
    for (Group& group : std::span(met, groups.end())) {
      joined.names.merge(group.names);
      joined.buffers.merge(group.buffers);
      joined.has_plugin |= group.has_plugin;
    }
    groups.erase(met, groups.end());
    groups.push_back(std::move(joined));
  }
  std::erase_if(groups, [](const Group& group) { return group.has_plugin; });

  std::vector<Int8Run> runs;
  runs.reserve(groups.size());
  for (const Group& group : groups) {
    Int8Run& run = runs.emplace_back(Int8Run{group.names});
    for (ValueId value = 0; value < std::ssize(plan.placements); ++value) {
      if (group.buffers.contains(plan.placements[value].buffer)) {
        run.values.push_back(value);
      }
    }
  }
  return runs;
}

}  // namespace framejet
