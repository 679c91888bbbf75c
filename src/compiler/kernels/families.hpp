#pragma once

// Each kernel family's tactics for one operator, best first.

#include <optional>
#include <vector>

#include "compiler/kernels/tactic.hpp"

namespace framejet {

bool is_depthwise(const Layer& layer);
std::vector<Tactic> depthwise_tactics(const Layer& layer, const TacticQuery& query);
/// For a depthwise convolution and a norm or a mean. There may be none.
std::vector<Tactic> depthwise_tactics(const LayerPair& pair, const TacticQuery& query);

/// A slow convolution whose kernel most layers share. Empty for one with INT8 or many operands.
std::optional<Tactic> generic_tactic(const op::Conv& op, const Layer& layer);
/// Whether a job of `items` spends less time in that kernel than in compiling one for the layer.
bool suits_generic_tactic(const Layer& layer, const cuda::GpuInfo& gpu, std::int64_t items);

std::vector<Tactic> tactics_for(const op::MatMul& op, const Layer& layer, const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::Attention& op, const Layer& layer,
                                const TacticQuery& query);

std::vector<Tactic> tactics_for(const op::Elementwise& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Pool& op, const Layer& layer, const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::Resize& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Pad& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Gather& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Scatter& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::SampleSum& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Sample& op, const Layer& layer);

std::vector<Tactic> tactics_for(const op::Softmax& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::SoftmaxMean& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Normalize& op, const Layer& layer,
                                const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::Reduce& op, const Layer& layer, const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::TopK& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::RunningSum& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Nms& op, const Layer& layer);

std::vector<Tactic> tactics_for(const op::Custom& op, const Layer& layer);

}  // namespace framejet
