#pragma once

#include <array>
#include <string_view>

#include "tasks/formats.hpp"
#include "tasks/sot/search.cuh"

namespace framejet {

inline constexpr std::string_view kFollowFormat = "ostrack";

/// All that a single-object stage does before and after its network.
struct SotPlan {
  struct Window {
    int input = 0;  ///< Its position among the model's.
    ImagePort port;
  };

  Window template_window;
  Window search_window;
  std::array<int, 3> maps{};  ///< The positions of the score, size and offset among the outputs.
  Preprocessing preprocessing;
  sot::Params params{};
};

/// Whether the stage asks for a model that follows, or leaves it open and the model looks like one.
bool is_follower(const ModelDescription& model, const StageConfig& stage);

/// Throws as plan_stage does.
SotPlan plan_sot(const ModelDescription& model, const StageConfig& stage);

/// Throws a ConfigError unless some of `box` lies in an upright picture of this size.
void check_start_box(const Box& box, Size picture);

sot::FrameShape frame_shape(const Picture& picture);
sot::SpanBox to_span_box(const Box& box);
Box to_box(const sot::SpanBox& rectangle);

/// `window` of the upright picture, stretched over an input of `input` pixels.
Region window_region(const Picture& picture, const sot::SpanBox& window, Size input);

}  // namespace framejet
