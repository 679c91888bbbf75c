#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/parallel.hpp"
#include "compiler/ir/reference/operators.hpp"

namespace framejet::reference {
namespace {

template <typename T>
T scattered(op::Scatter::Kind kind, T old, T update) {
  using enum op::Scatter::Kind;
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  switch (kind) {
    case kAdd:
      return static_cast<T>(static_cast<Wide>(old) + static_cast<Wide>(update));
    case kMultiply:
      return static_cast<T>(std::multiplies<Wide>()(old, update));
    case kMax:
      return std::isnan(update) ? update : std::max(old, update);
    case kMin:
      return std::isnan(update) ? update : std::min(old, update);
    default:
      return update;
  }
}

float sample_plane(const float* plane, std::int64_t height, std::int64_t width, float x, float y) {
  double sum = 0;
  for (const float row : {std::floor(y), std::floor(y) + 1}) {
    for (const float column : {std::floor(x), std::floor(x) + 1}) {
      if (row >= 0 && row < height && column >= 0 && column < width) {
        sum += (1 - std::abs(y - row)) * (1 - std::abs(x - column)) *
               plane[static_cast<std::int64_t>(row) * width + static_cast<std::int64_t>(column)];
      }
    }
  }
  return static_cast<float>(sum);
}

bool overlap_exceeds(const float* a, const float* b, float threshold) {
  const auto side = [](const float* box, int axis) { return std::abs(box[axis + 2] - box[axis]); };
  const auto shared = [&](int axis) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    return std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  };
  const float both = shared(0) * shared(1);
  return both / (side(a, 0) * side(a, 1) + side(b, 0) * side(b, 1) - both) > threshold;
}

}  // namespace

Tensor compute(const op::Scatter& op, Inputs inputs, const TensorType& type) {
  const Tensor wide = inputs[1].cast(DataType::kInt64);
  const std::span positions = wide.values<std::int64_t>();
  const std::int64_t extent = type.shape[op.axis];
  Strides strides = row_major_strides(type.shape);
  const std::int64_t stride = std::exchange(strides[op.axis], 0);

  Tensor result = Tensor::from_bytes(type, inputs[0].bytes());
  dispatch_value(type.element, [&]<typename T>(std::type_identity<T>) {
    for (std::int64_t i = 0; i < wide.size(); ++i) {
      const std::int64_t position = positions[i] + (positions[i] < 0 ? extent : 0);
      if (position >= 0 && position < extent) {
        T& target = result.values<T>()[offset_of(i, wide.shape(), strides) + position * stride];
        target = scattered(op.kind, target, inputs[2].values<T>()[i]);
      }
    }
  });
  return result;
}

Tensor compute(const op::Sample&, Inputs inputs, const TensorType& type) {
  const Shape& image = inputs[0].shape();
  const std::int64_t points = type.shape[2] * type.shape[3];
  Tensor result(type);
  parallel_for(image[0] * image[1], [&](std::int64_t plane) {
    const float* from = inputs[0].values<float>().data() + plane * image[2] * image[3];
    const float* x = &inputs[1].values<float>()[plane / image[1] * points];
    const float* y = &inputs[2].values<float>()[plane / image[1] * points];
    for (std::int64_t i = 0; i < points; ++i) {
      result.values<float>()[plane * points + i] =
          sample_plane(from, image[2], image[3], x[i], y[i]);
    }
  });
  return result;
}

Tensor compute(const op::SampleSum& op, Inputs inputs, const TensorType& type) {
  const std::int64_t queries = type.shape[2];
  Tensor result(type);
  parallel_for(type.shape[0] * type.shape[1], [&](std::int64_t plane) {
    const std::int64_t first_query = plane / type.shape[1] * queries;
    const float* weight = &inputs[0].values<float>()[first_query * inputs[0].shape()[3]];
    for (std::int64_t query = 0; query < queries; ++query) {
      for (std::size_t level = 0; level < op.levels.size(); ++level) {
        const Inputs own = inputs.subspan(1 + 3 * level, 3);
        const Shape& image = own[0].shape();
        const std::int64_t points = own[1].shape()[3];
        const auto along = [&](int side, std::int64_t point) {
          const float given = own[1 + side].values<float>()[(first_query + query) * points + point];
          return given * op.levels[level][side].scale + op.levels[level][side].shift;
        };
        for (std::int64_t point = 0; point < points; ++point) {
          result.values<float>()[plane * queries + query] +=
              *weight++ * sample_plane(&own[0].values<float>()[plane * image[2] * image[3]],
                                       image[2], image[3], along(0, point), along(1, point));
        }
      }
    }
  });
  return result;
}

Tensor compute(const op::Nms& op, Inputs inputs, const TensorType& type) {
  const std::int64_t count = inputs[1].shape()[2];
  Tensor result(type);
  std::ranges::fill(result.values<std::int64_t>(), -1);
  parallel_for(type.shape[0] * type.shape[1], [&](std::int64_t row) {
    const float* boxes = inputs[0].values<float>().data() + row / type.shape[1] * count * 4;
    const float* scores = inputs[1].values<float>().data() + row * count;
    std::vector<std::int64_t> rest(count);
    std::iota(rest.begin(), rest.end(), 0);
    std::erase_if(rest, [&](std::int64_t i) { return !(scores[i] > op.score_threshold); });
    std::ranges::stable_sort(rest, std::greater<>(), [&](std::int64_t i) { return scores[i]; });
    for (std::int64_t taken = 0; taken < op.count && !rest.empty(); ++taken) {
      const std::int64_t best = result.values<std::int64_t>()[row * op.count + taken] = rest[0];
      std::erase_if(rest, [&](std::int64_t i) {
        return i == best || overlap_exceeds(&boxes[4 * best], &boxes[4 * i], op.iou_threshold);
      });
    }
  });
  return result;
}

}  // namespace framejet::reference
