#pragma once

#include <string_view>

#include "cascade/stage_tree.hpp"
#include "framejet/error.hpp"

namespace framejet {

// Both throw a ConfigError that does not name the stage.

/// That its settings suit its model and its ancestors.
void check_place(const StageNode& node);
/// That something can start each of its targets.
void check_targets(const StageNode& node, const StageTree& tree);

/// Whether a target may start from that stage's objects.
bool can_start_targets(const StageNode& node);

/// Calls `action`, and puts `place` before the message of a ConfigError.
template <typename Action>
auto within(std::string_view place, Action action) {
  try {
    return action();
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", place, error.what());
  }
}

}  // namespace framejet
