#pragma once

#include <string_view>

#include "cascade/stage_tree.hpp"
#include "framejet/error.hpp"

namespace framejet {

// Both throw a ConfigError that does not name the stage.

/// Checks that the stage's keys suit its model and its ancestors.
void check_place(const StageNode& node);
/// Checks that each `start` target has a box, or a stage that detects its class.
void check_targets(const StageNode& node, const StageTree& tree);

/// Whether a single-object tracker may start from this stage's objects.
bool can_start_targets(const StageNode& node);

/// Calls `action`, and prefixes `place` to the message of any ConfigError.
template <typename Action>
auto within(std::string_view place, Action action) {
  try {
    return action();
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", place, error.what());
  }
}

}  // namespace framejet
