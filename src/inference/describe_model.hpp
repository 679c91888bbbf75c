#pragma once

#include <set>

#include "framejet/engine.hpp"
#include "inference/input_arithmetic.hpp"
#include "inference/output_ranges.hpp"
#include "model/model.hpp"

namespace framejet {

/// The facts about a model from which its format is recognised. Outputs are named by their index.
struct ModelDescription {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::map<std::string, std::string> metadata;
  HfSettings hf_settings;
  // Operations between the last convolutions and the outputs. YOLOX's raw head has neither, and its
  // head with boxes in pixels has both. Other heads of that shape only multiply.
  bool ends_with_exp = false;
  bool ends_with_product = false;
  int ranked_classes = 0;  ///< The count of classes before a final TopK, as in RT-DETR; or 0.
  std::vector<int> outputs_after_sigmoid;  ///< With a sigmoid anywhere after the last convolution.
  bool has_varying_outputs = false;        ///< Some output's length depends on the data.
  std::set<int> probability_outputs;       ///< Outputs that end with a softmax or a sigmoid.
  std::map<int, MatrixRanges> ranges;
  ExpectedPixels expected_pixels;
};

ModelDescription describe_model(const Model& model);

}  // namespace framejet
