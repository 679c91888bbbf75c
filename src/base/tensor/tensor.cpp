#include "framejet/tensor.hpp"

#include <algorithm>

#include "base/dispatch.hpp"
#include "base/tensor/convert.hpp"
#include "base/text/strings.hpp"
#include "framejet/error.hpp"

namespace framejet {

int size_bytes(DataType type) {
  return dispatch(type, []<typename T>(std::type_identity<T>) { return int{sizeof(T)}; });
}

bool is_float(DataType type) { return type == DataType::kFloat32 || type == DataType::kFloat16; }

std::string_view to_string(DataType type) {
  constexpr std::string_view kNames[] = {"float32", "float16", "int8", "uint8",
                                         "int32",   "int64",   "bool"};
  return kNames[static_cast<int>(type)];
}

std::int64_t element_count(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    throw ModelError("a tensor has {} dimensions; the limit is {}", shape.size(), kMaxRank);
  }
  // Zero extents count as 1, so that an empty tensor's strides cannot overflow either.
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      throw ModelError("the shape {} has a negative extent", to_string(shape));
    }
    if (extent > kMaxTensorElements / count) {
      throw ModelError("a tensor of {} is past the limit of {} elements", to_string(shape),
                       kMaxTensorElements);
    }
    empty |= extent == 0;
    count *= std::max<std::int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) {
  return shape.empty()
             ? "scalar"
             : join(shape, "x", [](std::int64_t extent) { return std::to_string(extent); });
}

std::string to_string(const TensorType& type) {
  return fmt::format("{} {}", to_string(type.element), to_string(type.shape));
}

Tensor::Tensor(TensorType type)
    : type_(std::move(type)),
      size_(element_count(type_.shape)),
      data_(new std::byte[byte_count()]()) {}

Tensor Tensor::from_bytes(TensorType type, std::span<const std::byte> bytes) {
  const std::int64_t expected = element_count(type.shape) * size_bytes(type.element);
  if (std::ssize(bytes) != expected) {
    throw ModelError("a tensor of {} takes {} bytes, but {} were given", to_string(type), expected,
                     bytes.size());
  }
  Tensor tensor(std::move(type));
  if (tensor.element() == DataType::kBool) {  // A bool other than 0 or 1 is undefined behaviour.
    std::ranges::transform(bytes, tensor.values<bool>().begin(),
                           [](std::byte byte) { return byte != std::byte{0}; });
  } else {
    std::ranges::copy(bytes, tensor.data_.get());
  }
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) {
    throw ModelError("a tensor of {} cannot take the shape {}", to_string(type_), to_string(shape));
  }
  Tensor result = *this;
  result.type_.shape = std::move(shape);
  return result;
}

Tensor Tensor::cast(DataType element) const {
  if (element == type_.element) {
    return *this;
  }
  Tensor result({element, type_.shape});
  dispatch(type_.element, [&]<typename From>(std::type_identity<From>) {
    dispatch(element, [&]<typename To>(std::type_identity<To>) {
      std::ranges::transform(values<From>(), result.values<To>().begin(), convert<To, From>);
    });
  });
  return result;
}

void Tensor::expect(DataType element) const {
  if (element != type_.element) {
    throw ModelError("a tensor of {} was read as {}", to_string(type_), to_string(element));
  }
}

Tensor scalar_tensor(double number, DataType type) {
  Tensor tensor({type, {}});
  dispatch(type,
           [&]<typename T>(std::type_identity<T>) { tensor.values<T>()[0] = convert<T>(number); });
  return tensor;
}

}  // namespace framejet
