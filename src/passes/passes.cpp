#include "passes/passes.hpp"

namespace framejet {
namespace {

constexpr Pass kPasses[] = {
    {"simplify-views", simplify_views},
    {"fuse-softmax-mean", fuse_softmax_mean},
    {"fuse-norms", fuse_norms},  // These two need Elementwise nodes still unfused.
    {"fuse-attention", fuse_attention},
    {"fold-space-to-depth", fold_space_to_depth},
    {"lower-linear-layers", lower_linear_layers},
    {"hoist-elementwise", hoist_elementwise},        // Brings a linear layer's bias to it.
    {"fold-scale-and-shift", fold_scale_and_shift},  // Needs Elementwise nodes still unfused.
    {"fuse-elementwise", fuse_elementwise},
    {"hoist-elementwise", hoist_elementwise},  // Again: x * sigmoid(x) is one reader only now.
    {"fuse-elementwise", fuse_elementwise},    // Joins what the two hoists brought together.
    {"fuse-epilogues", fuse_epilogues},
    {"simplify-views", simplify_views},  // Removes the views between two linear layers.
    {"pair-first-layer-pixels", pair_first_layer_pixels, true},
};

}  // namespace

std::span<const Pass> all_passes() { return kPasses; }

void optimize(Graph& graph, Precision precision) {
  remove_dead_nodes(graph);
  for (const Pass& pass : kPasses) {
    if (!pass.only_for_fp16 || precision == Precision::kFp16) {
      pass.run(graph);
    }
  }
}

}  // namespace framejet
