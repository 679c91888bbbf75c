#include "framejet/engine_options.hpp"

#include <algorithm>
#include <charconv>

#include "core/words.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr std::string_view kDeviceWords[] = {"auto", "cpu", "cuda", "reference"};
constexpr std::string_view kPrecisionWords[] = {"fp32", "tf32", "fp16"};
constexpr std::string_view kTuningWords[] = {"off", "quick", "full"};

std::optional<int> parse_count(std::string_view text) {
  int count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  return error == std::errc() && stop == end && count >= 0 ? std::optional(count) : std::nullopt;
}

}  // namespace

Device parse_device(std::string_view text) {
  constexpr std::string_view kNumbered = "cuda:";
  if (!text.starts_with(kNumbered)) {
    return {choose<Device::Kind>("device", text, kDeviceWords)};
  }
  const std::optional<int> index = parse_count(text.substr(kNumbered.size()));
  if (!index) {
    throw ConfigError("unknown device '{}': a GPU is named by its number, as in cuda:0", text);
  }
  return {Device::Kind::kCuda, *index};
}

Precision parse_precision(std::string_view text) {
  return choose<Precision>("precision", text, kPrecisionWords);
}

Tuning parse_tuning(std::string_view text) { return choose<Tuning>("tuning", text, kTuningWords); }

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('x', start), text.size());
    const std::optional<int> extent = parse_count(text.substr(start, end - start));
    if (extent.value_or(0) == 0) {
      throw ConfigError("'{}' is not a shape: write positive extents, as in 1x3x640x640", text);
    }
    shape.push_back(*extent);
    start = end + 1;
  }
  return shape;
}

std::string to_string(const Device& device) {
  if (device.kind == Device::Kind::kCuda) {
    return fmt::format("cuda:{}", device.index);
  }
  return std::string(kDeviceWords[static_cast<int>(device.kind)]);
}

std::string_view to_string(Precision precision) {
  return kPrecisionWords[static_cast<int>(precision)];
}

std::string_view to_string(Tuning tuning) { return kTuningWords[static_cast<int>(tuning)]; }

}  // namespace framejet
