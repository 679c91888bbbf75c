#pragma once

#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "framejet/results.hpp"
#include "framejet/tensor.hpp"

namespace framejet {

struct Detection {
  Box box;
  float score = 0;
  int class_id = 0;
  std::vector<Keypoint> keypoints;
};

// A user's own decoder, for the format `raw`. It gets one picture's outputs in the model's order,
// with floats as float32. Boxes and keypoints are in pixels of the model's input: the pipeline
// takes them to the frame. Several threads may call it at once, and what it throws ends the run.

/// Its objects pass the stage's `score`, `classes` and `max_objects`, but no suppression.
using ObjectDecoder = std::function<std::vector<Detection>(std::span<const Tensor> outputs)>;
using AttributeDecoder = std::function<Attribute(std::span<const Tensor> outputs)>;
using RawDecoder = std::variant<std::monostate, ObjectDecoder, AttributeDecoder>;

}  // namespace framejet
