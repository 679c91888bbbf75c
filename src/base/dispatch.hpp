#pragma once

#include <type_traits>
#include <variant>

#include "framejet/tensor.hpp"

namespace framejet {

/// Calls `function(std::type_identity<T>{})` with the C++ type of `type`.
template <typename Function>
decltype(auto) dispatch(DataType type, Function&& function) {
  switch (type) {
    case DataType::kFloat32:
      return function(std::type_identity<float>{});
    case DataType::kFloat16:
      return function(std::type_identity<Half>{});
    case DataType::kInt8:
      return function(std::type_identity<std::int8_t>{});
    case DataType::kUint8:
      return function(std::type_identity<std::uint8_t>{});
    case DataType::kInt32:
      return function(std::type_identity<std::int32_t>{});
    case DataType::kInt64:
      return function(std::type_identity<std::int64_t>{});
    case DataType::kBool:
      break;
  }
  return function(std::type_identity<bool>{});
}

template <typename... Wanted, typename... All>
bool holds_any(const std::variant<All...>& value) {
  return (std::holds_alternative<Wanted>(value) || ...);
}

template <typename... Functions>
struct Overloaded : Functions... {
  using Functions::operator()...;
};
template <typename... Functions>
Overloaded(Functions...) -> Overloaded<Functions...>;

}  // namespace framejet
