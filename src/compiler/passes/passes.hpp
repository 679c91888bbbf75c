#pragma once

#include <span>
#include <string_view>

#include "compiler/ir/graph.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// A graph optimisation. It must not change the results, which the tests check with the reference
/// evaluator. There is no constant-folding pass, because Graph::add_node folds.
struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
  enum class When {
    kAlways,
    kInFp16,    ///< Only for FP16 and INT8 engines.
    kInInt8,    ///< Only for INT8 engines.
    kUnpinned,  ///< Only if no layer's precision is pinned, because the pass merges layers.
    /// Like kUnpinned, but not for work that leaves the GPU room to run branches side by side.
    kOnFullGpu,
  };
  When when = When::kAlways;
};

std::span<const Pass> all_passes();
void optimize(Graph& graph, Precision precision, bool has_pins = false, bool fills_gpu = true);

/// Drops no-op nodes, merges chains of views, and rejoins adjacent slices in a Concat.
void simplify_views(Graph& graph);

/// Moves quantisation before concats, max-pools, upsampling and views, and drops duplicates of it.
void hoist_quantization(Graph& graph);

/// Switches a plugin between quantised tensors to its INT8 kernel, if it has one.
void fuse_plugin_quantization(Graph& graph);

/// Turns a channel softmax and a 1x1 convolution to one channel (YOLO's DFL) into SoftmaxMean.
void fuse_softmax_mean(Graph& graph);

/// Turns a layer norm that was exported as means, squares and a square root into Normalize.
void fuse_norms(Graph& graph);

/// Turns MatMul, Softmax and MatMul into Attention, including the scales and masks between them.
void fuse_attention(Graph& graph);

/// Turns the weighted sum of several levels' Samples into SampleSum.
void fuse_deformable_attention(Graph& graph);

/// Moves a Slice before a MatMul and its softmax, so that only the kept part is computed.
void hoist_slices(Graph& graph);

/// Where a Slice keeps a few tokens, such as a class token, computes only those in the layers
/// before.
void drop_unread_rows(Graph& graph);

/// Leaves the rolls and windows around an Attention to its addressing: see op::Attention::tokens.
void fold_windows(Graph& graph);

/// Makes a Concat that extends an earlier one, as in a DenseNet, start from that one's result.
void nest_concats(Graph& graph);

/// Turns a MatMul with a constant matrix into a 1x1 convolution between views.
void lower_linear_layers(Graph& graph);

/// Moves an Elementwise node before the views that separate it from a convolution.
void hoist_elementwise(Graph& graph);

/// Folds a per-channel scale or shift, such as a batch norm, into the preceding convolution.
void fold_scale_and_shift(Graph& graph);

/// Merges the sum of two convolutions of one tensor, as in RepVGG, if one kernel fits in the other.
/// INT8 layers stay apart, because their summed weights would no longer be quantised.
void fold_summed_convolutions(Graph& graph);

/// Turns the sum of two widening 1x1 convolutions, as where a ResNet's stage begins, into one
/// convolution of both inputs. The shortcut's wide result is then never stored. INT8 layers are
/// joined only if their weights allow it: see quant/shortcuts.hpp.
void join_shortcuts(Graph& graph);

/// Merges convolutions that differ only in their weights, such as Q, K and V, into one wider one.
void merge_sibling_convolutions(Graph& graph);

/// Runs the upsampled part of a 1x1 convolution's input at its low resolution.
void fold_upsampling(Graph& graph);

/// Swaps an upsampling and a 1x1 convolution of its result, which then has fewer pixels.
void convolve_before_resizing(Graph& graph);

/// Where a ResNet's stage ends, a 1x1 convolution feeds another one and a strided shortcut. This
/// computes the shortcut's few pixels again, so that the two can be fused and store nothing
/// between.
void recompute_strided_pixels(Graph& graph);

/// Fuses chains of Elementwise nodes into one expression, with scalar constants as literals.
void fuse_elementwise(Graph& graph);

/// Fuses an Elementwise node into the Conv or Normalize before it, as that node's epilogue.
void fuse_epilogues(Graph& graph);

/// Folds a space-to-depth stem (YOLO's Focus layer) into the convolution after it.
void fold_space_to_depth(Graph& graph);

/// An image's 3 channels fill less than half of the 16-byte vectors that tensor cores load. If the
/// first layer's stride is even, this views each two pixels of 4 channels as one pixel of 8. A
/// patch embedding gets each row of a patch as one pixel.
void pair_first_layer_pixels(Graph& graph);

}  // namespace framejet
