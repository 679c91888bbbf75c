#pragma once

#include <array>
#include <string_view>

#include "tasks/formats.hpp"
#include "tasks/sot/following.cuh"

namespace framejet {

inline constexpr std::string_view kFollowFormat = "ostrack";

/// All that a single-object stage does before and after its network.
struct FollowPlan {
  struct Window {
    int input = 0;  ///< Its position among the model's.
    ImagePort port;
  };

  Window template_window;
  Window search_window;
  std::array<int, 3> maps{};  ///< The positions of the score, size and offset among the outputs.
  Preprocessing preprocessing;
  following::Rules rules{};
};

/// Whether the stage asks for a model that follows, or leaves it open and the model looks like one.
bool is_follower(const ModelDescription& model, const StageConfig& stage);

/// Throws as plan_stage does.
FollowPlan plan_following(const ModelDescription& model, const StageConfig& stage);

/// Throws a ConfigError unless some of `box` lies in an upright picture of this size.
void check_start_box(const Box& box, Size picture);

following::Scene scene_of(const Picture& picture);
following::Rectangle to_rectangle(const Box& box);
Box to_box(const following::Rectangle& rectangle);

/// `window` of the upright picture, stretched over an input of `input` pixels.
Region show_window(const Picture& picture, const following::Rectangle& window, Size input);

}  // namespace framejet
