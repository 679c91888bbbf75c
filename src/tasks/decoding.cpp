#include "tasks/decoding.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "framejet/error.hpp"

namespace framejet {
namespace {

Decoded decode_by(const BoxRules& rules, std::span<const Tensor> outputs) {
  return {decode_boxes(rules, outputs)};
}

Decoded decode_by(const PeakRules& rules, std::span<const Tensor> outputs) {
  return {.attribute = read_peaks(rules, find_peaks(rules, outputs))};
}

/// Values without a direction give no embedding.
Decoded decode_by(const EmbeddingRules& rules, std::span<const Tensor> outputs) {
  const Tensor output = outputs[rules.output].cast(DataType::kFloat32);
  const std::span<const float> values = output.values<float>();
  double squares = 0;
  for (const double value : values) {
    squares += value * value;
  }
  if (!std::isnormal(squares)) {
    return {};
  }
  std::vector<float> embedding(values.size());
  std::ranges::transform(values, embedding.begin(), [scale = 1 / std::sqrt(squares)](double value) {
    return static_cast<float>(value * scale);
  });
  return {.attribute = {.embedding = std::move(embedding)}};
}

bool is_kept(const RawRules& rules, const Detection& found) {
  if (found.class_id < 0 || found.class_id >= std::ssize(rules.wanted)) {
    throw ModelError("the decoder gave the class {}, but classes run from 0 to {}", found.class_id,
                     rules.wanted.size() - 1);
  }
  const Box& box = found.box;
  return rules.wanted[found.class_id] != 0 && found.score >= rules.min_score && box.width() > 0 &&
         box.height() > 0 && std::isfinite(box.width() * box.height() * found.score);
}

Decoded decode_by(const RawRules& rules, std::span<const Tensor> outputs) {
  std::vector<Tensor> widened(outputs.size());
  std::ranges::transform(outputs, widened.begin(), [](const Tensor& output) {
    return is_float(output.element()) ? output.cast(DataType::kFloat32) : output;
  });
  if (const auto* describe = std::get_if<AttributeDecoder>(&rules.decoder)) {
    return {.attribute = (*describe)(widened)};
  }
  std::vector<Detection> objects = std::get<ObjectDecoder>(rules.decoder)(widened);
  std::erase_if(objects, [&](const Detection& found) { return !is_kept(rules, found); });
  std::ranges::stable_sort(objects, std::greater<>(), &Detection::score);
  objects.resize(std::min<std::size_t>(objects.size(), rules.max_objects));
  return {std::move(objects)};
}

}  // namespace

Decoded decode(const Decoding& decoding, std::span<const Tensor> outputs) {
  return std::visit([&](const auto& rules) { return decode_by(rules, outputs); }, decoding);
}

}  // namespace framejet
