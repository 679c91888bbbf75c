#pragma once

// What measurements feed a model.

#include <string>
#include <vector>

#include "engine/backend.hpp"
#include "framejet/config.hpp"
#include "model/model.hpp"
#include "preprocess/sampler.hpp"

namespace framejet {

/// Floats from 0 to 1, or integers from 0 to 100.
Tensor random_input(const TensorType& type);
/// One such for each of the graph's inputs.
Item random_item(const Graph& graph);

/// Makes a model's inputs as `stage` would. A model of no known format gets the picture in each of
/// its picture inputs, by default stretched, in RGB and from 0 to 1.
class InputBuilder {
 public:
  /// How one input is made: from the picture, or always the same.
  struct InputSpec {
    Tensor fixed;
    std::optional<ImagePort> port;
    Preprocessing preprocessing;
  };

  InputBuilder(const Model& model, const StageConfig& stage);

  Item feed(const Picture& whole) const;
  /// For a crop that was cut for this stage.
  Item feed(const Region& crop) const;

 private:
  std::vector<InputSpec> specs_;
};

/// The first `count` frames of `source`, through a Feeder.
std::vector<Item> inputs_from_frames(const Model& model, const StageConfig& stage,
                                     const std::string& source, int count);

}  // namespace framejet
