#pragma once

// The operators of the graph. They are few, because the importer spells most ONNX operators with
// several of these. Their attributes are explicit: no axis is negative, no padding is automatic,
// and whatever ONNX passes as a constant input that decides a shape is an attribute here.

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/ir/custom.hpp"
#include "compiler/ir/expression.hpp"

namespace framejet::op {

/// The limit on each number of a Window, so that the product of two fits an int.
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
/// then the epilogue's further inputs, which broadcast to the result.
struct Conv {
  Window window;
  int groups = 1;
  /// Empty, or a float32 expression whose input 0 is the sum with its bias, and whose input i is
  /// the node's input i + 2.
  Expression epilogue;
};

/// [..., M, K] by [..., K, N], in float32. Both have the same rank, and leading extents of 1
/// broadcast.
struct MatMul {};

/// `softmax(scale * queries * keys^T + bias) * values`. Inputs: queries [..., M, D], keys
/// [..., N, D], values [..., N, E], and perhaps a bias that broadcasts to [..., M, N]. All have the
/// same rank, and leading extents of 1 broadcast. A row whose scores are all -inf gives zeros.
struct Attention {
  float scale = 1;
};

/// The inputs broadcast as in NumPy.
struct Elementwise {
  Expression expression;
};

/// Float32 [N, C, H, W].
struct Pool {
  enum class Kind { kMax, kAverage, kAverageWithPadding };

  Kind kind = Kind::kMax;
  Window window;
  /// ONNX's ceil_mode: one more window where some input is left over. What it reaches past the
  /// padding is never counted. Every window holds at least one element of the input.
  bool round_up = false;
};

/// Separable resampling by tables, which hold ONNX's many modes and coordinate rules. Along an
/// axis, `result[i]` is the sum over t < taps of `weights[i * taps + t] * input[sources[i * taps +
/// t]]`. With one tap on every axis, elements of any type are copied and the weights are all 1.
struct Resize {
  struct Axis {
    int axis = 0;
    int taps = 1;
    std::vector<std::int32_t> sources;
    std::vector<float> weights;
  };

  std::vector<Axis> axes;  ///< Only those that change, in rising order.
};

struct Softmax {
  int axis = 0;
};

/// `sum(softmax(x) * weights)` along `axis`, which becomes 1. Its second input is the constant
/// weights [extent]. Detectors regress distances this way.
struct SoftmaxMean {
  int axis = 0;
};

/// `(x - mean) / sqrt(variance + epsilon)` along `axis`. Further inputs are the epilogue's, and
/// broadcast to the result.
struct Normalize {
  int axis = 0;
  float epsilon = 0;
  /// Empty, or a float32 expression whose input 0 is the normalised x.
  Expression epilogue;
};

/// Each element becomes the sum of itself and those before it along `axis`.
struct RunningSum {
  int axis = 0;
};

/// The reduced axes stay, as 1. kArgMax and kArgMin take one axis and give the first such position,
/// as int64.
struct Reduce {
  enum class Kind { kSum, kMean, kProduct, kMax, kMin, kArgMax, kArgMin };

  Kind kind = Kind::kSum;
  std::vector<int> axes;  ///< In rising order.
};

/// Outputs: the values, sorted, and their int64 positions. Equal values keep their order.
struct TopK {
  int axis = 0;
  std::int64_t count = 1;
  bool largest = true;
};

/// Inputs: data; int32 or int64 positions of the same rank and the result's shape. It is ONNX's
/// GatherElements, except that the data's extents of 1 broadcast. A negative position counts from
/// the end, and one that is out of range is clamped.
struct Gather {
  int axis = 0;
};

/// ONNX's ScatterElements. Inputs: data; int32 or int64 positions; updates of the positions' shape.
/// Updates apply in order. A negative position counts from the end, and one that is out of range is
/// passed over.
struct Scatter {
  enum class Kind { kReplace, kAdd, kMultiply, kMax, kMin };

  int axis = 0;
  Kind kind = Kind::kReplace;
};

/// Bilinear samples [N, C, P, Q] of an image [N, C, H, W] that has zeros around it. The other two
/// inputs are each sample's x and y [N, 1, P, Q], in pixels, whose centres are whole numbers.
struct Sample {};

/// Non-maximum suppression. Inputs: boxes [B, N, 4] as two opposite corners, and scores [B, C, N].
/// The result is the int64 positions [B, C, count] of the kept boxes, best first, and then -1.
struct Nms {
  std::int64_t count = 1;
  float iou_threshold = 0;    ///< A box that overlaps a kept one by more is dropped,
  float score_threshold = 0;  ///< and so is one that does not score more.
};

/// A plugin's operator.
struct Custom {
  std::shared_ptr<const CustomOperator> definition;
};

/// Adds `fill` around a tensor. Other kinds of padding are a Resize, and negative padding a Slice.
struct Pad {
  Shape before;
  Shape after;
  double fill = 0;
};

struct Concat {
  int axis = 0;
};

// The rest only give other names to the same elements, so the compiler makes them strided views.

struct Reshape {
  Shape shape;
};

/// The result's axis i is the input's axis `order[i]`.
struct Transpose {
  std::vector<int> order;
};

Transpose swap_last_axes(int rank);

/// `count` elements along `axis`, from `start` in steps of `step`, which may be negative.
struct Slice {
  int axis = 0;
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// Repeats extents of 1. `shape` has the input's rank.
struct Expand {
  Shape shape;
};

}  // namespace framejet::op

namespace framejet {

using Op = std::variant<op::Conv, op::MatMul, op::Attention, op::Elementwise, op::Pool, op::Resize,
                        op::Softmax, op::SoftmaxMean, op::Normalize, op::RunningSum, op::Reduce,
                        op::TopK, op::Gather, op::Scatter, op::Sample, op::Nms, op::Custom, op::Pad,
                        op::Concat, op::Reshape, op::Transpose, op::Slice, op::Expand>;

/// "Conv", "MatMul"...
std::string_view name_of(const Op& op);

/// The types of the outputs. Throws a ModelError, without the node's name, if the inputs or the
/// attributes do not fit. Evaluators and kernels may rely on what it has accepted.
std::vector<TensorType> infer_types(const Op& op, std::span<const TensorType> inputs);

/// As in NumPy. Throws a ModelError if the two do not broadcast.
Shape broadcast_shape(const Shape& a, const Shape& b);

}  // namespace framejet
