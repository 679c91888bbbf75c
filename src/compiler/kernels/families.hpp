#pragma once

// Each kernel family's tactics for one operator, best first.

#include <vector>

#include "compiler/kernels/tactic.hpp"

namespace framejet {

bool is_depthwise(const op::Conv& op, const Layer& layer);
std::vector<Tactic> depthwise_tactics(const op::Conv& op, const Layer& layer,
                                      const TacticQuery& query);

std::vector<Tactic> tactics_for(const op::MatMul& op, const Layer& layer, const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::Attention& op, const Layer& layer,
                                const TacticQuery& query);

std::vector<Tactic> tactics_for(const op::Elementwise& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Pool& op, const Layer& layer, const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::Resize& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Pad& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Gather& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Scatter& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Sample& op, const Layer& layer);

std::vector<Tactic> tactics_for(const op::Softmax& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::SoftmaxMean& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Normalize& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Reduce& op, const Layer& layer, const TacticQuery& query);
std::vector<Tactic> tactics_for(const op::TopK& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::RunningSum& op, const Layer& layer);
std::vector<Tactic> tactics_for(const op::Nms& op, const Layer& layer);

std::vector<Tactic> tactics_for(const op::Custom& op, const Layer& layer);

}  // namespace framejet
