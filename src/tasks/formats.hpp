#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/config.hpp"
#include "framejet/engine.hpp"
#include "preprocess/sampler.hpp"
#include "tasks/decoding.hpp"
#include "tasks/value_range.hpp"

namespace framejet {

/// What a graph that normalises its own picture expects. Empty values are unknown.
struct ExpectedPixels {
  std::optional<float> scale;  ///< 1 for pixels of 0 to 255, and 1/255 for 0 to 1.
  std::optional<ColorOrder> color;
  /// Its first layer has weights as small as those of a YOLO with /255 folded into them.
  bool has_small_first_weights = false;
};

/// What tells one format from another.
struct ModelDescription {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::map<std::string, std::string> metadata;
  // What the graph computes between its last convolutions and its outputs. A raw YOLOX head does
  // neither, a decoded one both, and other decoded heads of its shape only multiply.
  bool ends_with_exp = false;
  bool ends_with_product = false;
  /// How many classes the graph ranks for each query, where it gives only the best ones' numbers.
  int ranked_classes = 0;
  std::vector<int> outputs_after_sigmoid;  ///< The positions of those whose tail has one.
  bool has_varying_outputs = false;        ///< How much of some is filled depends on the data.
  std::set<int> probability_outputs;       ///< Of those that end in a softmax or a sigmoid.
  std::map<int, MatrixRanges> ranges;      ///< By the output's position.
  ExpectedPixels expected_pixels;
};

/// One key of a stage's `preprocess`, for messages.
struct PreprocessingValue {
  std::string_view key;
  std::string value;
  std::string origin;
  bool is_unconfirmed = false;  ///< It is a guess, and a wrong one would change the results.
};

/// All that a stage does before its network.
struct InputPlan {
  std::string_view format;
  ImagePort port;
  int picture_input = 0;               ///< Its position among the inputs.
  std::map<int, Tensor> fixed_inputs;  ///< All the others, which are the same for every frame.
  Preprocessing preprocessing;
  float margin = 0;  ///< As StageConfig::margin.
  std::vector<PreprocessingValue> preprocessing_values;
};

/// And all that it does after.
struct StagePlan : InputPlan {
  Decoding decoding;
  std::vector<std::string> labels;    ///< One for each class, if it gives classes.
  std::vector<std::string> warnings;  ///< What had to be assumed.
};

/// For messages: "'images' of 1x3x640x640, ...".
std::string list_ports(std::span<const TensorInfo> ports);

/// `usual`, with what `options` say in its place. Throws a ConfigError unless all is finite.
Preprocessing preprocessing_for(Preprocessing usual, const ImagePort& port,
                                const PreprocessOptions& options);

/// Throws a ConfigError if the stage's settings are wrong or leave the format open, and a
/// ModelError if the model does not fit. Neither names the model.
StagePlan plan_stage(const ModelDescription& model, const StageConfig& stage);

/// Throws as plan_stage does, but needs neither an alphabet nor a user's decoder.
InputPlan plan_inputs(const ModelDescription& model, const StageConfig& stage);

}  // namespace framejet
