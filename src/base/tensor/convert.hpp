#pragma once

#include <limits>
#include <type_traits>

#include "framejet/tensor.hpp"

namespace framejet {

/// Converts one element as CUDA does: float to integer saturates, and NaN becomes 0.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    if (value > static_cast<From>(Limits::min())) {
      return static_cast<To>(value);
    }
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : To{0};
  } else {
    return static_cast<To>(value);
  }
}

Tensor scalar_tensor(double number, DataType type);

}  // namespace framejet
