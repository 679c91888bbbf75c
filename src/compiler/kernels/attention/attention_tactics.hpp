#pragma once

// What the tactics of the two attention kernels share.

#include "compiler/kernels/codegen/writer.hpp"

namespace framejet {

inline std::int64_t rows_of(const LayerTensor& matrix) { return matrix.layout.shape.end()[-2]; }
inline std::int64_t columns_of(const LayerTensor& matrix) { return matrix.layout.shape.back(); }

/// Writes what online_softmax.cuh needs. Call it first: the queries, keys and values take the first
/// slots. The last tile of keys ends at `padded_keys`. Axes are added in front, up to `rank`.
void write_attention(TacticWriter& writer, const Layer& layer, std::int64_t padded_keys,
                     std::size_t rank = 0);

/// None unless the GPU is Hopper and its TMA can read the layer's tensors.
std::vector<Tactic> hopper_attention_tactics(const op::Attention& op, const Layer& layer,
                                             const TacticQuery& query);

}  // namespace framejet
