#pragma once

// The steps of other kinds that a convolution's kernel can run too: see plan/pairs.hpp.

#include <optional>

#include "compiler/kernels/codegen/writer.hpp"

namespace framejet {

/// Whether one kernel's arguments hold the tensors of both layers.
bool fits_arguments(const LayerPair& pair);

/// The pair's elementwise layer in the convolution's axes, with the input first that the
/// convolution loads in place of its own. Empty if it can load none, or if the layer's result must
/// be stored.
std::optional<Layer> as_prologue(const LayerPair& pair);

/// Whether conv_pool.cuh can run the pair's max pool.
bool can_fuse_pool(const LayerPair& pair, const cuda::GpuInfo& gpu);

/// The pair's norm, with all its tensors viewed in the convolution's axes. Empty if they cannot be.
std::optional<Layer> as_fused_norm(const LayerPair& pair);
/// Declares `Norm`. `stores_input` says that the convolution's own result has other readers.
void write_fused_norm(TacticWriter& writer, const Layer& norm, bool stores_input);

}  // namespace framejet
