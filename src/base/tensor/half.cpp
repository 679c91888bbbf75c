#include <bit>
#include <cmath>

#include "framejet/tensor.hpp"

namespace framejet {

Half::Half(float value) {
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16) & 0x8000;
  const float magnitude = std::fabs(value);
  std::uint32_t rest = 0;
  if (std::isnan(value)) {
    rest = 0x7e00;
  } else if (magnitude >= 65520.0F) {  // From here on, FP16 rounds to infinity.
    rest = 0x7c00;
  } else if (magnitude < 0x1p-14F) {  // Subnormal: a multiple of 2^-24.
    rest = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {  // Rebias the exponent from 127 to 15, and round 13 bits away, ties to even.
    const std::uint32_t rebiased = std::bit_cast<std::uint32_t>(magnitude) - (112U << 23);
    rest = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  }
  bits = static_cast<std::uint16_t>(sign | rest);
}

Half::operator float() const {
  const std::uint32_t rest = bits & 0x7fffU;
  float magnitude = 0;
  if (rest < 0x400) {
    magnitude = static_cast<float>(rest) * 0x1p-24F;
  } else {
    const std::uint32_t rebias = rest >= 0x7c00 ? 224 : 112;  // 224 gives infinity or NaN.
    magnitude = std::bit_cast<float>((rest << 13) + (rebias << 23));
  }
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

}  // namespace framejet
