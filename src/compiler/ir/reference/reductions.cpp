#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/parallel.hpp"
#include "base/tensor/convert.hpp"
#include "compiler/ir/reference/operators.hpp"

namespace framejet::reference {
namespace {

float pool_window(const op::Pool& op, const float* plane, std::int64_t height, std::int64_t width,
                  std::int64_t row, std::int64_t column) {
  const op::Window& window = op.window;
  float largest = -std::numeric_limits<float>::infinity();
  double sum = 0;
  std::int64_t count = 0;
  for (int i = 0; i < window.size[0]; ++i) {
    const std::int64_t y = row * window.stride[0] - window.pad_before[0] + i * window.dilation[0];
    for (int j = 0; j < window.size[1]; ++j) {
      const std::int64_t x =
          column * window.stride[1] - window.pad_before[1] + j * window.dilation[1];
      if (y >= 0 && y < height && x >= 0 && x < width) {
        largest = std::max(largest, plane[y * width + x]);
        sum += plane[y * width + x];
        ++count;
      } else if (op.kind == op::Pool::Kind::kAverageWithPadding) {
        count += y < height + window.pad_after[0] && x < width + window.pad_after[1];
      }
    }
  }
  return op.kind == op::Pool::Kind::kMax ? largest : static_cast<float>(sum / count);
}

/// Applies `change`, which may shorten it, to each 1-D line along `axis`, in double precision.
Tensor change_lines(const Tensor& input, int axis, const TensorType& type,
                    const std::function<void(std::vector<double>&)>& change) {
  constexpr std::int64_t kTaskLines = 256;
  const Lines from(input.shape(), axis);
  const Lines to(type.shape, axis);
  Tensor result(type);
  parallel_for(divide_up(from.count(), kTaskLines), [&](std::int64_t task) {
    std::vector<double> values(from.extent);
    const std::int64_t end = std::min(from.count(), (task + 1) * kTaskLines);
    for (std::int64_t line = task * kTaskLines; line < end; ++line) {
      const float* source = input.values<float>().data() + from.offset(line, 0);
      values.resize(from.extent);
      for (std::int64_t i = 0; i < from.extent; ++i) {
        values[i] = source[i * from.inner];
      }
      change(values);
      float* target = result.values<float>().data() + to.offset(line, 0);
      for (std::int64_t i = 0; i < to.extent; ++i) {
        target[i * to.inner] = static_cast<float>(values[i]);
      }
    }
  });
  return result;
}

void softmax_line(std::vector<double>& line) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double x : line) {
    largest = std::max(largest, x);
  }
  double sum = 0;
  for (double& x : line) {
    x = std::exp(x - largest);
    sum += x;
  }
  for (double& x : line) {
    x /= sum;
  }
}

/// Less-than, with NaN ordered above every number.
template <typename T>
bool is_below(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

template <typename T>
T reduce_row(op::Reduce::Kind kind, std::span<const T> row) {
  using Kind = op::Reduce::Kind;
  using Limits = std::numeric_limits<T>;
  if (kind == Kind::kMax || kind == Kind::kMin) {
    const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T lowest = Limits::has_infinity ? static_cast<T>(-highest) : Limits::lowest();
    T best = kind == Kind::kMax ? lowest : highest;
    for (const T x : row) {
      best = kind == Kind::kMax ? std::max(best, x) : std::min(best, x);
    }
    return best;
  }
  using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  using Signed = std::conditional_t<std::is_integral_v<T>, std::int64_t, double>;
  Total total = kind == Kind::kProduct ? 1 : 0;
  for (const T x : row) {
    total = kind == Kind::kProduct ? total * static_cast<Total>(x) : total + static_cast<Total>(x);
  }
  const std::int64_t divisor = kind == Kind::kMean && !row.empty() ? std::ssize(row) : 1;
  return convert<T>(static_cast<Signed>(total) / divisor);
}

/// Transposes `axes` to the end, so that each reduction covers one contiguous row.
Tensor with_axes_last(const Tensor& input, std::span<const int> axes) {
  op::Transpose transpose{identity_order(input.shape().size())};
  std::stable_partition(transpose.order.begin(), transpose.order.end(),
                        [&](int axis) { return !std::ranges::binary_search(axes, axis); });
  TensorType type{input.element(), {}};
  for (const int axis : transpose.order) {
    type.shape.push_back(input.shape()[axis]);
  }
  return compute(transpose, {&input, 1}, type);
}

}  // namespace

Tensor compute(const op::Pool& op, Inputs inputs, const TensorType& type) {
  const Shape& image = inputs[0].shape();
  Tensor result(type);
  parallel_for(image[0] * image[1], [&](std::int64_t plane) {
    const float* from = &inputs[0].values<float>()[plane * image[2] * image[3]];
    float* to = &result.values<float>()[plane * type.shape[2] * type.shape[3]];
    for (std::int64_t row = 0; row < type.shape[2]; ++row) {
      for (std::int64_t column = 0; column < type.shape[3]; ++column) {
        *to++ = pool_window(op, from, image[2], image[3], row, column);
      }
    }
  });
  return result;
}

Tensor compute(const op::Softmax& op, Inputs inputs, const TensorType& type) {
  return change_lines(inputs[0], op.axis, type, softmax_line);
}

Tensor compute(const op::SoftmaxMean& op, Inputs inputs, const TensorType& type) {
  const float* weights = inputs[1].values<float>().data();
  return change_lines(inputs[0], op.axis, type, [&](std::vector<double>& line) {
    softmax_line(line);
    line = {std::inner_product(line.begin(), line.end(), weights, 0.0)};
  });
}

Tensor compute(const op::Normalize& op, Inputs inputs, const TensorType& type) {
  const Tensor normal = change_lines(inputs[0], op.axis, type, [&](std::vector<double>& line) {
    const double mean = std::accumulate(line.begin(), line.end(), 0.0) / line.size();
    double squares = 0;
    for (double& x : line) {
      x -= mean;
      squares += x * x;
    }
    const double deviation = std::sqrt(squares / line.size() + op.epsilon);
    for (double& x : line) {
      x /= deviation;
    }
  });
  return apply_epilogue(op.epilogue, normal, inputs);
}

Tensor compute(const op::RunningSum& op, Inputs inputs, const TensorType& type) {
  const Lines lines(type.shape, op.axis);
  Tensor result(type);
  dispatch_value(type.element, [&]<typename T>(std::type_identity<T>) {
    for (std::int64_t line = 0; line < lines.count(); ++line) {
      std::conditional_t<std::is_integral_v<T>, std::uint64_t, double> sum = 0;
      for (std::int64_t i = 0; i < lines.extent; ++i) {
        sum += inputs[0].values<T>()[lines.offset(line, i)];
        result.values<T>()[lines.offset(line, i)] = static_cast<T>(sum);
      }
    }
  });
  return result;
}

Tensor compute(const op::Reduce& op, Inputs inputs, const TensorType& type) {
  if (op.kind == op::Reduce::Kind::kArgMax || op.kind == op::Reduce::Kind::kArgMin) {
    const op::TopK best{op.axes[0], 1, op.kind == op::Reduce::Kind::kArgMax};
    return compute(best, inputs, {inputs[0].element(), type.shape})[1];
  }
  const Tensor rows = with_axes_last(inputs[0], op.axes);
  Tensor result(type);
  const std::int64_t length = rows.size() / result.size();
  dispatch_value(type.element, [&]<typename T>(std::type_identity<T>) {
    for (std::int64_t i = 0; i < result.size(); ++i) {
      result.values<T>()[i] = reduce_row(op.kind, rows.values<T>().subspan(i * length, length));
    }
  });
  return result;
}

std::vector<Tensor> compute(const op::TopK& op, Inputs inputs, const TensorType& type) {
  const Lines from(inputs[0].shape(), op.axis);
  const Lines to(type.shape, op.axis);
  Tensor positions({DataType::kInt64, type.shape});
  dispatch_value(type.element, [&]<typename T>(std::type_identity<T>) {
    std::vector<std::int64_t> order(from.extent);
    for (std::int64_t line = 0; line < from.count(); ++line) {
      const T* values = &inputs[0].values<T>()[from.offset(line, 0)];
      const auto comes_first = [&](std::int64_t i, std::int64_t j) {
        const T a = values[(op.largest ? j : i) * from.inner];
        const T b = values[(op.largest ? i : j) * from.inner];
        return is_below(a, b) || (!is_below(b, a) && i < j);
      };
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + op.count, order.end(), comes_first);
      for (std::int64_t i = 0; i < op.count; ++i) {
        positions.values<std::int64_t>()[to.offset(line, i)] = order[i];
      }
    }
  });
  const Tensor operands[] = {inputs[0], positions};
  return {compute(op::Gather{op.axis}, operands, type), positions};
}

}  // namespace framejet::reference
