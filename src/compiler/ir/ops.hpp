#pragma once

// The IR's operators. They are few, because the importer lowers most ONNX operators to several of
// these. Attributes are explicit: there are no negative axes and no automatic padding, and ONNX's
// constant inputs that determine a shape are attributes here.

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "base/dispatch.hpp"
#include "compiler/ir/custom.hpp"
#include "compiler/ir/expression.hpp"

namespace framejet::op {

/// The limit on a Window's sizes, strides, dilations and pads, so a product of two fits an int.
inline constexpr int kMaxWindowNumber = 1 << 15;

/// A sliding window over the last two axes of an NCHW tensor; each pair is (height, width).
struct Window {
  std::array<int, 2> size{1, 1};
  std::array<int, 2> stride{1, 1};
  std::array<int, 2> dilation{1, 1};
  std::array<int, 2> pad_before{0, 0};
  std::array<int, 2> pad_after{0, 0};

  bool operator==(const Window&) const = default;
};

/// Inputs: image [N, C, H, W]; constant weights [O, C / groups, height, width]; constant bias [O];
/// then the epilogue's extra inputs, which broadcast to the result.
struct Conv {
  Window window;
  int groups = 1;
  /// An optional fused float32 expression. Its input 0 is the convolution's result with the bias,
  /// and its input i is the node's input i + 2.
  Expression epilogue;
};

/// Multiplies [..., M, K] by [..., K, N] in float32. The ranks are equal, and batch axes broadcast.
struct MatMul {};

/// `softmax(scale * queries * keys^T + bias) * values`. Inputs: queries [..., M, D], keys
/// [..., N, D], values [..., N, E], and perhaps a bias that broadcasts to [..., M, N]. All have the
/// same rank, and leading extents of 1 broadcast. A row whose scores are all -inf gives zeros.
struct Attention {
  float scale = 1;
  /// For attention within windows. If not empty, the queries, keys, values and result are
  /// [W, heads, M, features], whose W * M tokens are stored in another order: window w consists of
  /// the tokens numbered `tokens[w * M]` to `tokens[w * M + M - 1]`.
  std::vector<std::int32_t> tokens;
};

/// Evaluates an expression for each element. The inputs broadcast as in NumPy.
struct Elementwise {
  Expression expression;
};

/// Max or average pooling of a float32 [N, C, H, W] tensor.
struct Pool {
  enum class Kind { kMax, kAverage, kAverageWithPadding };

  Kind kind = Kind::kMax;
  Window window;
  /// ONNX's ceil_mode: adds a last window for leftover input. Averages never count the part of that
  /// window beyond the padding. Every window covers at least one input element.
  bool round_up = false;
};

/// Separable resampling by lookup tables, which can express every mode of ONNX's Resize. Along an
/// axis, `result[i]` is the sum of `weights[k] * input[sources[k]]` over k = i * taps + t, t <
/// taps. With one tap on every axis, the weights are all 1, and elements of any type are copied.
struct Resize {
  struct Axis {
    int axis = 0;
    int taps = 1;
    std::vector<std::int32_t> sources;
    std::vector<float> weights;
  };

  std::vector<Axis> axes;  ///< Only the resized axes, in ascending order.
};

struct Softmax {
  int axis = 0;
};

/// `sum(softmax(x) * weights)` along `axis`, whose extent becomes 1. The second input is the
/// constant weights [extent]. This is how YOLO's DFL head regresses box distances.
struct SoftmaxMean {
  int axis = 0;
};

/// `(x - mean) / sqrt(variance + epsilon)` along `axis`. Any further inputs belong to the epilogue,
/// and broadcast to the result.
struct Normalize {
  int axis = 0;
  float epsilon = 0;
  /// An optional fused float32 expression, whose input 0 is the normalised x.
  Expression epilogue;
};

/// An inclusive prefix sum along `axis`.
struct RunningSum {
  int axis = 0;
};

/// Reduced axes are kept with extent 1. kArgMax and kArgMin take one axis, and give the int64 index
/// of the first extreme element.
struct Reduce {
  enum class Kind { kSum, kMean, kProduct, kMax, kMin, kArgMax, kArgMin };

  Kind kind = Kind::kSum;
  std::vector<int> axes;  ///< In ascending order.
};

/// Outputs: the sorted values, and their int64 indices. The sort is stable.
struct TopK {
  int axis = 0;
  std::int64_t count = 1;
  bool largest = true;
};

/// ONNX's GatherElements, except that the data's extents of 1 broadcast. Inputs: data; int32 or
/// int64 indices of the result's shape. Negative indices count from the end, and out-of-range ones
/// are clamped.
struct Gather {
  int axis = 0;
};

/// ONNX's ScatterElements. Inputs: data; int32 or int64 indices; updates of the indices' shape.
/// Updates apply in order. Negative indices count from the end; out-of-range ones are skipped.
struct Scatter {
  enum class Kind { kReplace, kAdd, kMultiply, kMax, kMin };

  int axis = 0;
  Kind kind = Kind::kReplace;
};

/// Bilinear sampling of an image [N, C, H, W] with zero padding, giving [N, C, P, Q]. The other two
/// inputs are the x and y coordinates [N, 1, P, Q] in pixels; pixel centres are integers.
struct Sample {};

/// Deformable attention: each query's weighted sum of samples from several images, as [N, C, P, 1].
/// The inputs are the weights [N, 1, P, all levels' Q], and then each level's three inputs of a
/// Sample. A coordinate c stands for `c * scale + shift` pixels.
struct SampleSum {
  struct Axis {
    float scale = 1;
    float shift = 0;
  };

  std::vector<std::array<Axis, 2>> levels;  ///< For x and y.
};

/// Non-maximum suppression (NMS). Inputs: boxes [B, N, 4] as two opposite corners; scores [B, C,
/// N]. The result is the int64 indices [B, C, count] of the kept boxes, best first, padded with -1.
struct Nms {
  std::int64_t count = 1;
  float iou_threshold = 0;    ///< A box with a higher IoU with a kept box is dropped.
  float score_threshold = 0;  ///< A box must score higher than this to be kept.
};

struct Custom {
  std::shared_ptr<const CustomOperator> definition;
};

/// Constant padding. The importer lowers other modes to Resize, and negative padding to Slice.
struct Pad {
  Shape before;
  Shape after;
  double fill = 0;
};

struct Concat {
  int axis = 0;
};

// The remaining operators only re-index elements, so the planner turns them into strided views.

struct Reshape {
  Shape shape;
};

/// The result's axis i is the input's axis `order[i]`.
struct Transpose {
  std::vector<int> order;
};

Transpose swap_last_axes(int rank);

/// Takes `count` elements along `axis`, at `start + i * step`. The step may be negative.
struct Slice {
  int axis = 0;
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// Broadcasts axes of extent 1. `shape` has the input's rank.
struct Expand {
  Shape shape;
};

}  // namespace framejet::op

namespace framejet {

using Op =
    std::variant<op::Conv, op::MatMul, op::Attention, op::Elementwise, op::Pool, op::Resize,
                 op::Softmax, op::SoftmaxMean, op::Normalize, op::RunningSum, op::Reduce, op::TopK,
                 op::Gather, op::Scatter, op::Sample, op::SampleSum, op::Nms, op::Custom, op::Pad,
                 op::Concat, op::Reshape, op::Transpose, op::Slice, op::Expand>;

std::string_view name_of(const Op& op);

/// Shape and type inference. Throws a ModelError, without the node's name, for invalid inputs or
/// attributes. The reference evaluator and the kernels rely on these checks.
std::vector<TensorType> infer_types(const Op& op, std::span<const TensorType> inputs);

/// The permutation 0, 1, ..., count - 1.
std::vector<int> identity_order(std::size_t count);
std::vector<int> inverse_order(const std::vector<int>& order);
/// NumPy's broadcasting. Throws a ModelError if the shapes are incompatible.
Shape broadcast_shape(const Shape& a, const Shape& b);

}  // namespace framejet
