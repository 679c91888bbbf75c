#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace framejet {

enum class DataType { kFloat32, kFloat16, kInt8, kUint8, kInt32, kInt64, kBool };

/// An IEEE 754 binary16 number, for storage only: convert it to float for arithmetic.
struct Half {
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;

  std::uint16_t bits = 0;
};

int size_bytes(DataType type);
bool is_float(DataType type);
/// The type's name in NumPy, such as "float32" or "uint8".
std::string_view to_string(DataType type);

template <typename T>
consteval DataType data_type_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DataType::kFloat32;
  } else if constexpr (std::is_same_v<T, Half>) {
    return DataType::kFloat16;
  } else if constexpr (std::is_same_v<T, std::int8_t>) {
    return DataType::kInt8;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return DataType::kUint8;
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return DataType::kInt32;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return DataType::kInt64;
  } else {
    static_assert(std::is_same_v<T, bool>, "not an element type of tensors");
    return DataType::kBool;
  }
}

using Shape = std::vector<std::int64_t>;

inline constexpr int kMaxRank = 12;
inline constexpr std::int64_t kMaxTensorElements = std::int64_t{1} << 30;

/// Throws ModelError for a negative extent, or past kMaxRank or kMaxTensorElements.
std::int64_t element_count(const Shape& shape);
/// Formats a shape as "1x3x640x640", or as "scalar".
std::string to_string(const Shape& shape);

struct TensorType {
  DataType element = DataType::kFloat32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

/// Formats a type as "float32 1x3x640x640".
std::string to_string(const TensorType& type);

/// A dense row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  /// Makes a tensor of zeros.
  explicit Tensor(TensorType type);

  /// A copy of `values`, whose count must fit `shape`.
  template <typename T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    return from_bytes({data_type_of<T>(), std::move(shape)}, std::as_bytes(std::span(values)));
  }
  static Tensor from_bytes(TensorType type, std::span<const std::byte> bytes);

  const TensorType& type() const { return type_; }
  DataType element() const { return type_.element; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t size() const { return size_; }

  std::span<std::byte> bytes() { return {data_.get(), byte_count()}; }
  std::span<const std::byte> bytes() const { return {data_.get(), byte_count()}; }

  /// Throws unless T is the element type.
  template <typename T>
  std::span<T> values() {
    expect(data_type_of<T>());
    return {reinterpret_cast<T*>(data_.get()), static_cast<std::size_t>(size_)};
  }
  template <typename T>
  std::span<const T> values() const {
    return const_cast<Tensor*>(this)->values<T>();
  }

  /// The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const;
  /// Converts each element. Floats become integers by truncation towards zero, with saturation. If
  /// the type is already `element`, the result shares this tensor's elements.
  Tensor cast(DataType element) const;

 private:
  std::size_t byte_count() const { return static_cast<std::size_t>(size_) * size_bytes(element()); }
  void expect(DataType element) const;

  TensorType type_{DataType::kFloat32, {0}};
  std::int64_t size_ = 0;
  std::shared_ptr<std::byte[]> data_;
};

}  // namespace framejet
