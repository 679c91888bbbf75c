#pragma once

#include <span>
#include <vector>

#include "compiler/kernels/tactic.hpp"
#include "compiler/plan/plan.hpp"

namespace framejet {

LayerTensor layer_tensor(const Plan& plan, ValueId value);

std::vector<Layer> layers_of(const Plan& plan);
inline LayerPair layers_of(const StepPair& pair, std::span<const Layer> layers) {
  return {layers[pair.first], layers[pair.second], pair.has_other_readers};
}

}  // namespace framejet
