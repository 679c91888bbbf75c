#pragma once

// DLPack's structures, as its version 1 lays them out.

#include <cstdint>

#include "framejet/tensor.hpp"

namespace framejet::python::dlpack {

inline constexpr const char* kCapsule = "dltensor";
inline constexpr const char* kVersionedCapsule = "dltensor_versioned";
inline constexpr std::uint32_t kMajorVersion = 1;

enum class DeviceKind : std::int32_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kCudaManaged = 13 };

struct ElementType {
  enum class Code : std::uint8_t { kInt, kUint, kFloat, kOpaque, kBfloat, kComplex, kBool };

  Code code = Code::kFloat;
  std::uint8_t bits = 0;
  std::uint16_t lanes = 1;

  bool operator==(const ElementType&) const = default;
};

struct Array {
  void* data = nullptr;
  DeviceKind device = DeviceKind::kCpu;
  std::int32_t device_index = 0;
  std::int32_t rank = 0;
  ElementType element;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;  ///< In elements. Null for a dense array.
  std::uint64_t byte_offset = 0;
};

struct Managed {
  Array array;
  void* context = nullptr;
  void (*deleter)(Managed*) = nullptr;
};

struct VersionedManaged {
  std::uint32_t major = kMajorVersion;
  std::uint32_t minor = 0;
  void* context = nullptr;
  void (*deleter)(VersionedManaged*) = nullptr;
  std::uint64_t flags = 0;
  Array array;
};

inline ElementType element_type(DataType type) {
  using enum ElementType::Code;
  const auto code = is_float(type)             ? kFloat
                    : type == DataType::kBool  ? kBool
                    : type == DataType::kUint8 ? kUint
                                               : kInt;
  return {code, static_cast<std::uint8_t>(8 * size_bytes(type))};
}

}  // namespace framejet::python::dlpack
