#include "model/builder/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "framejet/error.hpp"

namespace framejet {
namespace {

/// The format's own limit, in bytes.
constexpr std::uint64_t kMaxSafetensorsHeader = 100'000'000;
// In the order of DataType.
constexpr std::string_view kSafetensorsTypes[] = {"F32", "F16", "I8", "U8", "I32", "I64", "BOOL"};

Tensor widen_bfloat16(const Tensor& halves) {
  Tensor floats({DataType::kFloat32, halves.shape()});
  std::ranges::transform(halves.values<Half>(), floats.values<float>().begin(), [](Half half) {
    return std::bit_cast<float>(std::uint32_t{half.bits} << 16);
  });
  return floats;
}

}  // namespace

Safetensors::Safetensors(std::string bytes) : bytes_(std::move(bytes)) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes_.data(), std::min(sizeof length, bytes_.size()));
  if (length > kMaxSafetensorsHeader || sizeof length + length > bytes_.size()) {
    throw ModelError("{}", bytes_.empty() ? "the file is empty"
                                          : "it is not a safetensors file, or it is cut short");
  }
  const std::size_t data_start = sizeof length + length;
  try {
    const auto header =
        nlohmann::json::parse(std::string_view(bytes_).substr(sizeof length, length));
    for (const auto& item : header.items()) {
      if (item.key() == "__metadata__") {
        continue;
      }
      const nlohmann::json& entry = item.value();
      const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>();
      if (begin > end || end > bytes_.size() - data_start) {
        throw ModelError("it is cut short: '{}' lies at bytes {} to {} of {}", item.key(), begin,
                         end, bytes_.size() - data_start);
      }
      entries_[item.key()] = {entry.at("dtype").get<std::string>(), entry.at("shape").get<Shape>(),
                              data_start + begin, end - begin};
    }
  } catch (const nlohmann::json::exception&) {
    throw ModelError("it is not a safetensors file, or its header is damaged");
  }
}

Tensor Safetensors::read(const std::string& name) const {
  if (!contains(name)) {
    throw ModelError("it has no weights named '{}'", name);
  }
  const Entry& entry = entries_.at(name);
  const bool is_bfloat = entry.type == "BF16";
  const auto* type = std::ranges::find(kSafetensorsTypes, is_bfloat ? "F16" : entry.type);
  if (type == std::end(kSafetensorsTypes)) {
    throw ModelError("the weights '{}' are {}, which is not supported", name, entry.type);
  }
  try {
    const Tensor tensor =
        Tensor::from_bytes({static_cast<DataType>(type - kSafetensorsTypes), entry.shape},
                           std::as_bytes(std::span(bytes_).subspan(entry.offset, entry.size)));
    return is_bfloat ? widen_bfloat16(tensor) : tensor;
  } catch (const ModelError& error) {
    throw ModelError("the weights '{}': {}", name, error.what());
  }
}

}  // namespace framejet
