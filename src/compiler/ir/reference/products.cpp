#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "compiler/ir/reference.hpp"
#include "compiler/ir/reference/operators.hpp"

namespace framejet::reference {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// `sums += a * b`, for dense `a` [m, k] and `b` [k, n], and rows of `sums` that lie `pitch` apart.
void accumulate_product(const float* a, const float* b, float* sums, std::int64_t m, std::int64_t k,
                        std::int64_t n, std::int64_t pitch) {
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(sums, m, n, Eigen::OuterStride<>(pitch)).noalias() +=
      Eigen::Map<const Matrix>(a, m, k) * Eigen::Map<const Matrix>(b, k, n);
}

/// Reorders the tokens of [windows, heads, tokens, features], which are numbered through windows.
Tensor pick_tokens(const Tensor& tensor, const std::vector<std::int32_t>& tokens) {
  const Shape& shape = tensor.shape();
  const auto start = [&](std::int64_t token, std::int64_t head) {
    return ((token / shape[2] * shape[1] + head) * shape[2] + token % shape[2]) * shape[3];
  };
  Tensor picked(tensor.type());
  for (std::int64_t token = 0; token < std::ssize(tokens); ++token) {
    for (std::int64_t head = 0; head < shape[1]; ++head) {
      std::copy_n(&tensor.values<float>()[start(tokens[token], head)], shape[3],
                  &picked.values<float>()[start(token, head)]);
    }
  }
  return picked;
}

/// The output rows of a convolution that one parallel task computes, for one group of one image.
struct Band {
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t width = 0;
};

/// im2col for one band, as a matrix [channels * taps, pixels].
std::vector<float> unfold(const float* planes, std::int64_t channels, const Shape& image,
                          const op::Window& window, const Band& band) {
  const std::int64_t taps = window.size[0] * window.size[1];
  std::vector<float> patches(element_count({channels, taps, band.rows, band.width}));
  float* to = patches.data();
  for (std::int64_t k = 0; k < channels * taps; ++k) {
    const float* plane = planes + k / taps * image[2] * image[3];
    const std::int64_t top = k % taps / window.size[1] * window.dilation[0] - window.pad_before[0];
    const std::int64_t left = k % window.size[1] * window.dilation[1] - window.pad_before[1];
    for (std::int64_t row = 0; row < band.rows; ++row, to += band.width) {
      const std::int64_t y = top + (band.first_row + row) * window.stride[0];
      if (y < 0 || y >= image[2]) {
        continue;
      }
      for (std::int64_t column = 0; column < band.width; ++column) {
        const std::int64_t x = left + column * window.stride[1];
        to[column] = x >= 0 && x < image[3] ? plane[y * image[3] + x] : 0;
      }
    }
  }
  return patches;
}

}  // namespace

Tensor compute(const op::Conv& op, Inputs inputs, const TensorType& type) {
  const Shape& image = inputs[0].shape();
  const std::int64_t channels = image[1] / op.groups;
  const std::int64_t filters = type.shape[1] / op.groups;
  const std::int64_t depth = channels * op.window.size[0] * op.window.size[1];
  const std::int64_t height = type.shape[2];
  const std::int64_t width = type.shape[3];
  const std::int64_t band_rows = divide_up(256, width);
  const std::int64_t bands = divide_up(height, band_rows);

  Tensor result = broadcast(inputs[2].reshaped({type.shape[1], 1, 1}), type.shape);
  if (result.size() == inputs[2].size()) {  // Copy, or the sums would overwrite the bias.
    result = Tensor::from_bytes(type, result.bytes());
  }
  parallel_for(image[0] * op.groups * bands, [&](std::int64_t task) {
    const std::int64_t part = task / bands;  // image * groups + group
    const std::int64_t first_row = task % bands * band_rows;
    const Band band{first_row, std::min(band_rows, height - first_row), width};
    const float* planes = inputs[0].values<float>().data() + part * channels * image[2] * image[3];
    accumulate_product(inputs[1].values<float>().data() + part % op.groups * filters * depth,
                       unfold(planes, channels, image, op.window, band).data(),
                       &result.values<float>()[(part * filters * height + first_row) * width],
                       filters, depth, band.rows * width, height * width);
  });
  return apply_epilogue(op.epilogue, result, inputs.subspan(2));
}

Tensor compute(const op::MatMul&, Inputs inputs, const TensorType& type) {
  constexpr std::int64_t kTaskRows = 128;
  const std::int64_t m = type.shape.end()[-2];
  const std::int64_t k = inputs[0].shape().back();
  const std::int64_t n = type.shape.back();
  const Shape leading(type.shape.begin(), type.shape.end() - 2);
  const auto matrix = [&](const Tensor& tensor, std::int64_t index) {
    return tensor.values<float>().data() +
           offset_of(index, leading, broadcast_strides(tensor.shape()));
  };

  Tensor result(type);
  const std::int64_t parts = divide_up(m, kTaskRows);
  parallel_for(element_count(leading) * parts, [&](std::int64_t task) {
    const std::int64_t index = task / parts;
    const std::int64_t row = task % parts * kTaskRows;
    accumulate_product(matrix(inputs[0], index) + row * k, matrix(inputs[1], index),
                       &result.values<float>()[(index * m + row) * n], std::min(kTaskRows, m - row),
                       k, n, n);
  });
  return result;
}

Tensor compute(const op::Attention& op, Inputs inputs, const TensorType& type) {
  if (!op.tokens.empty()) {
    std::vector<Tensor> windows(inputs.begin(), inputs.end());
    for (Tensor& operand : std::span(windows).first(3)) {
      operand = pick_tokens(operand, op.tokens);
    }
    return pick_tokens(compute(op::Attention{op.scale}, windows, type), inverse_order(op.tokens));
  }
  const int last = static_cast<int>(inputs[0].shape().size()) - 1;
  const Tensor keys = evaluate(op::swap_last_axes(last + 1), inputs.subspan(1, 1))[0];
  Tensor scores = evaluate(op::MatMul{}, std::array{inputs[0], keys})[0];
  const Tensor bias =
      inputs.size() > 3 ? broadcast(inputs[3], scores.shape()) : Tensor(scores.type());
  std::ranges::transform(scores.values<float>(), bias.values<float>(),
                         scores.values<float>().begin(),
                         [&](float score, float added) { return op.scale * score + added; });

  Tensor weights = evaluate(op::Softmax{last}, {&scores, 1})[0];
  const std::int64_t length = scores.shape().back();
  for (std::int64_t first = 0; first < scores.size(); first += length) {
    if (std::ranges::count(scores.values<float>().subspan(first, length), -INFINITY) == length) {
      std::ranges::fill(weights.values<float>().subspan(first, length), 0.0F);
    }
  }
  return evaluate(op::MatMul{}, std::array{weights, inputs[2]})[0];
}

}  // namespace framejet::reference
