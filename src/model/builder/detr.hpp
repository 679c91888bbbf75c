#pragma once

#include "model/builder/network_config.hpp"
#include "model/builder/safetensors.hpp"
#include "model/model.hpp"

namespace framejet {

/// DETR with a ResNet backbone, from the weights of transformers' DetrForObjectDetection. Its input
/// is `pixel_values`, without padding, and 800 pixels square unless the request or `metadata` says
/// otherwise; its outputs are `logits` and `pred_boxes`. The model's name and path are left empty.
Model build_detr(const Safetensors& weights, const NetworkConfig& config,
                 const ShapeRequest& request, std::map<std::string, std::string> metadata);

}  // namespace framejet
