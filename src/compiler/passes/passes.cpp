#include "compiler/passes/passes.hpp"

namespace framejet {
namespace {

using enum Pass::When;

constexpr Pass kPasses[] = {
    {"simplify-views", simplify_views},
    {"hoist-quantization", hoist_quantization, kInInt8},  // Needs unfused kQuantize nodes.
    {"fuse-plugin-quantization", fuse_plugin_quantization, kInInt8},
    {"fuse-softmax-mean", fuse_softmax_mean},
    {"fuse-norms", fuse_norms},  // This and the next need unfused Elementwise nodes.
    {"fuse-attention", fuse_attention},
    {"fuse-deformable-attention", fuse_deformable_attention},
    {"hoist-slices", hoist_slices},  // After fuse-attention, for scores with another reader.
    {"drop-unread-rows", drop_unread_rows},
    {"fold-windows", fold_windows},  // Needs linear layers to be MatMuls still.
    {"nest-concats", nest_concats},
    {"fold-space-to-depth", fold_space_to_depth},
    {"lower-linear-layers", lower_linear_layers},
    {"hoist-elementwise", hoist_elementwise},        // Moves a linear layer's bias up to its Conv.
    {"fold-scale-and-shift", fold_scale_and_shift},  // Needs unfused Elementwise nodes.
    {"convolve-before-resizing", convolve_before_resizing},
    {"fold-summed-convolutions", fold_summed_convolutions, kUnpinned},  // Also needs them unfused.
    {"join-shortcuts", join_shortcuts, kOnFullGpu},
    {"fuse-elementwise", fuse_elementwise},
    {"hoist-elementwise", hoist_elementwise},  // Again, now that x * sigmoid(x) is one node.
    {"fuse-elementwise", fuse_elementwise},    // Fuses the nodes that hoisting made adjacent.
    {"fuse-epilogues", fuse_epilogues},
    {"fold-upsampling", fold_upsampling},
    {"recompute-strided-pixels", recompute_strided_pixels},
    {"simplify-views", simplify_views},  // Removes the views between two linear layers.
    {"merge-sibling-convolutions", merge_sibling_convolutions, kUnpinned},
    {"pair-first-layer-pixels", pair_first_layer_pixels, kInFp16},
};

bool is_due(Pass::When when, Precision precision, bool has_pins, bool fills_gpu) {
  const bool is_int8 = precision == Precision::kInt8;
  return when == kAlways || (when == kUnpinned && !has_pins) ||
         (when == kOnFullGpu && !has_pins && fills_gpu) || (when == kInInt8 && is_int8) ||
         (when == kInFp16 && (is_int8 || precision == Precision::kFp16));
}

}  // namespace

std::span<const Pass> all_passes() { return kPasses; }

void optimize(Graph& graph, Precision precision, bool has_pins, bool fills_gpu) {
  remove_dead_nodes(graph);
  for (const Pass& pass : kPasses) {
    if (is_due(pass.when, precision, has_pins, fills_gpu)) {
      pass.run(graph);
    }
  }
}

}  // namespace framejet
