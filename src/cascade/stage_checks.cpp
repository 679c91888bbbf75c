#include "cascade/stage_checks.hpp"

#include <algorithm>

namespace framejet {
namespace {

struct Key {
  std::string_view name;
  bool is_set;
};

/// Throws "`key` needs ..." for the first of `keys` that is set, unless `has_it`.
void require(bool has_it, std::string_view needs, std::initializer_list<Key> keys) {
  for (const Key& key : keys) {
    if (key.is_set && !has_it) {
      throw ConfigError("`{}` needs {}", key.name, needs);
    }
  }
}

void check_against_model(const StageNode& node) {
  const StageConfig& config = node.config;
  const auto model_that = [&](std::string_view does) {
    return fmt::format("a model that {}, but its format is {}", does, node.traits.format);
  };
  require(node.finds_objects(), model_that("finds objects"), {{"track", config.track}});
  require(!node.finds_objects(), model_that("gives an attribute"), {{"report", !config.report}});
  require(node.traits.task.detects, model_that("detects"), {{"attach", node.host != nullptr}});
  require(node.tracks_targets(), model_that("follows one target"),
          {{"start", !config.start.empty()}});
  require(!node.tracks_targets(), "another format: a single-object stage runs on every whole frame",
          {{"input", node.input != nullptr}, {"interval", config.interval > 1}});
  require(node.traits.task.reads_text, model_that("reads text"),
          {{"two_rows", config.two_rows.value_or(false) || !config.two_row_classes.empty()}});
}

void check_links(const StageNode& node) {
  for (const StageNode* linked : {node.input, node.host}) {
    if (linked != nullptr && !linked->finds_objects()) {
      throw ConfigError("it needs the objects of '{}', but the format {} finds none",
                        linked->name(), linked->traits.format);
    }
  }
  if (node.host != nullptr && node.host->input != node.input) {
    throw ConfigError("`attach` needs a sibling, but '{}' has another `input`", node.host->name());
  }
  if (node.host != nullptr && node.host->config.async) {
    throw ConfigError("`attach` cannot wait for '{}', which is async", node.host->name());
  }
  const bool may_have_corners = node.input != nullptr && node.input->traits.may_give_corners();
  if (node.config.straighten.value_or(false) && !may_have_corners) {
    throw ConfigError("`straighten` needs an `input` whose objects have four corner keypoints");
  }
}

void check_against_ancestors(const StageNode& node) {
  const StageConfig& config = node.config;
  const auto has_ancestor = [&](bool (StageNode::*test)() const) {
    return node.parent() != nullptr && node.parent()->nearest(std::mem_fn(test)) != nullptr;
  };
  const std::initializer_list<Key> pacing = {
      {"every", config.every != Period{}}, {"until", !!config.until}, {"async", config.async}};
  require(node.input != nullptr, "an `input`; on whole frames, use `interval`", pacing);
  require(has_ancestor(&StageNode::is_tracked), "an ancestor with `track: true`", pacing);
  require(!config.track && node.host == nullptr, "a stage without `track` or `attach`", pacing);
  require(!has_ancestor(&StageNode::is_paced),
          "every frame, but an ancestor has `every`, `until` or `async`",
          {{"track", config.track}});
  require(!has_ancestor(&StageNode::is_async), "ancestors that are not async themselves",
          {{"async", config.async}});
  require(node.input != nullptr, "an `input`",
          {{"where", config.where != ObjectFilter{}},
           {"margin", config.margin.has_value()},
           {"two_rows", !config.two_row_classes.empty()}});
  require(node.input == nullptr, "a stage on whole frames; on objects, use `every`",
          {{"interval", config.interval > 1}});
  require(node.is_tracked(), "`track: true`",
          {{"best_crop", !config.best_crop.empty()},
           {"end_events", config.end_events.value_or(false)}});
}

}  // namespace

void check_place(const StageNode& node) {
  check_against_model(node);
  check_links(node);
  check_against_ancestors(node);
}

bool can_start_targets(const StageNode& node) {
  return node.finds_objects() && node.nearest(std::mem_fn(&StageNode::tracks_targets)) == nullptr;
}

void check_targets(const StageNode& node, const StageTree& tree) {
  if (node.tracks_targets() && node.config.start.empty() && !node.config.starts_later) {
    throw ConfigError("it follows a target, so it needs `start`, or --start X1,Y1,X2,Y2");
  }
  for (const TargetConfig& target : node.config.start) {
    const auto finds_it = [&](const StageNode& other) {
      return can_start_targets(other) && std::ranges::count(other.traits.labels, target.label) > 0;
    };
    if (!target.box && std::ranges::none_of(tree.nodes(), finds_it)) {
      throw ConfigError("a target starts from a '{}', but no other stage detects that class",
                        target.label);
    }
  }
}

}  // namespace framejet
