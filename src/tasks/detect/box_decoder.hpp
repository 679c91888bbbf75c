#pragma once

#include <span>
#include <vector>

#include "framejet/decoder.hpp"
#include "framejet/tensor.hpp"
#include "tasks/detect/boxes.cuh"

namespace framejet {

/// How to read a model's outputs, and what to keep of them.
struct BoxRules {
  boxes::Head head{};
  std::vector<unsigned char> wanted;  ///< A flag for each class.
  float min_score = 0;
  float iou = 1;  ///< A box goes if a better one of its class overlaps it by more. 1 keeps all.
  int max_objects = 0;
};

/// One item's boxes in pixels of the model's input: the best first, and of equals the earlier row.
std::vector<Detection> decode_boxes(const BoxRules& rules, std::span<const Tensor> outputs);

/// `landmarks` holds equally many for each box.
std::vector<Detection> to_detections(std::span<const boxes::Candidate> found,
                                     std::span<const boxes::Landmark> landmarks);

}  // namespace framejet
