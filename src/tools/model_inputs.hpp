#pragma once

#include <string>
#include <vector>

#include "engine/cuda/cuda_engine.hpp"
#include "framejet/config.hpp"
#include "model/model.hpp"
#include "preprocess/sampler.hpp"

namespace framejet {

/// Uniform noise: floats from 0 to 1, or integers from 0 to 100.
Tensor random_input(const TensorType& type);
Item random_item(const Graph& graph);

/// Copies `tensor` into each of the first `batch` items of an engine's input, and waits for that.
void upload_input(const Tensor& tensor, const Binding& input, int batch, cuda::Stream& stream);

/// Preprocesses pictures on the CPU as `stage` would. A model of unknown format gets the picture in
/// every input, by default stretched, in RGB and from 0 to 1.
class InputBuilder {
 public:
  /// One model input: sampled from the picture if it has a `port`, or else `fixed`.
  struct InputSpec {
    Tensor fixed;
    std::optional<ImagePort> port;
    Preprocessing preprocessing;
  };

  InputBuilder(const Model& model, const StageConfig& stage);

  Item feed(const Picture& whole) const;
  /// `crop` must already have this stage's input size.
  Item feed(const Region& crop) const;

 private:
  std::vector<InputSpec> specs_;
};

/// The model's inputs for the first `count` frames of `source`.
std::vector<Item> inputs_from_frames(const Model& model, const StageConfig& stage,
                                     const std::string& source, int count);

}  // namespace framejet
