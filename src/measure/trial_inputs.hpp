#pragma once

// What measurements feed a model.

#include <string>
#include <vector>

#include "engine/backend.hpp"
#include "framejet/config.hpp"
#include "model/model.hpp"

namespace framejet {

/// Floats from 0 to 1, or integers from 0 to 100.
Tensor random_input(const TensorType& type);
/// One such for each of the graph's inputs.
Item random_item(const Graph& graph);

/// The first `count` frames of `source`, as `stage` would feed them. A model of no known format
/// gets them in each of its picture inputs, by default stretched, in RGB and from 0 to 1.
std::vector<Item> inputs_from_frames(const Model& model, const StageConfig& stage,
                                     const std::string& source, int count);

}  // namespace framejet
