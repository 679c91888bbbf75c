#pragma once

#include "model/builder/network_config.hpp"
#include "model/builder/safetensors.hpp"
#include "model/model.hpp"

namespace framejet {

/// Builds DETR with a ResNet backbone from the weights of transformers' DetrForObjectDetection. The
/// input is `pixel_values`, with no mask, and 800x800 unless `request` or `default_size` give a
/// size. The outputs are `logits` and `pred_boxes`. The model's name and path are left empty.
Model build_detr(const Safetensors& weights, const NetworkConfig& config,
                 const ShapeRequest& request, std::optional<Size> default_size);

}  // namespace framejet
