#pragma once

#include <span>
#include <string_view>

#include "compiler/ir/graph.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// A pass changes how a graph computes, never what: the reference evaluator can check each one.
/// None folds constants, because Graph does so as nodes are added.
struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
  enum class When {
    kAlways,
    kInFp16,    ///< It only pays where activations are stored as float16.
    kInInt8,    ///< Or as INT8.
    kUnpinned,  ///< It joins two layers, to which pins might give different precisions.
  };
  When when = When::kAlways;
};

/// In running order.
std::span<const Pass> all_passes();
void optimize(Graph& graph, Precision precision, bool has_pins = false);

/// Drops nodes that change nothing, merges chains of views, and joins slices that a Concat puts
/// back together.
void simplify_views(Graph& graph);

/// Moves a quantisation in front of concats, max-pools, upsampling and views, and drops those that
/// repeat another.
void hoist_quantization(Graph& graph);

/// Gives a plugin between quantised tensors its INT8 kernel, if it has one.
void fuse_plugin_quantization(Graph& graph);

/// Turns a 1x1 convolution to one channel, over a softmax of those channels, into SoftmaxMean.
void fuse_softmax_mean(Graph& graph);

/// Turns a layer norm that is spelled with means, squares and a root into Normalize.
void fuse_norms(Graph& graph);

/// Turns a product, a softmax and a product into Attention, with the scales and masks between.
void fuse_attention(Graph& graph);

/// Computes only that part of a product, and of the softmax after it, which a Slice keeps.
void hoist_slices(Graph& graph);

/// Turns a product with a constant matrix into a 1x1 convolution between views.
void lower_linear_layers(Graph& graph);

/// Moves an Elementwise in front of the views that part it from a convolution.
void hoist_elementwise(Graph& graph);

/// Folds a multiplication or addition by one constant for each channel, such as a batch norm, into
/// the convolution before it.
void fold_scale_and_shift(Graph& graph);

/// Turns the sum of two convolutions of one tensor into one, where one window holds the other.
/// INT8 layers stay apart, since their sum would lie on no grid.
void fold_summed_convolutions(Graph& graph);

/// Makes convolutions of one tensor that differ only in their weights into slices of a wider one.
void merge_sibling_convolutions(Graph& graph);

/// Where a 1x1 convolution reads an upsampled tensor beside another, convolves it while it is
/// small.
void fold_upsampling(Graph& graph);

/// Joins chains of Elementwise nodes into one expression, with scalar constants as literals.
void fuse_elementwise(Graph& graph);

/// Makes an Elementwise the epilogue of the convolution or norm that it reads.
void fuse_epilogues(Graph& graph);

/// Turns a convolution over the four interleaved quarters of a picture into one over the picture.
void fold_space_to_depth(Graph& graph);

/// A picture's 3 channels fill under half of the 16 bytes that tensor cores are fed in. Where the
/// first layer has an even stride, this views each two pixels of 4 channels as one of 8.
void pair_first_layer_pixels(Graph& graph);

}  // namespace framejet
