#include "compiler/kernels/attention/attention_tactics.hpp"

#include <fmt/core.h>

#include <cmath>

namespace framejet {
namespace {

/// Stores a bias as the lanes hold the scores: [..., 16 rows, 8 keys, lane, 4]. A lane then needs
/// one aligned load for each fragment. The padding of -inf hides the keys past the end.
Tensor as_fragments(const Tensor& bias, const Shape& packed_shape) {
  const std::int64_t rows = bias.shape().end()[-2];
  const std::int64_t keys = bias.shape().back();
  const std::int64_t row_tiles = packed_shape.end()[-2];
  Tensor packed({DataType::kFloat32, packed_shape});
  const std::span<const float> from = bias.values<float>();
  float* to = packed.values<float>().data();
  for (std::int64_t tile = 0; tile < packed.size() / packed_shape.back(); ++tile) {
    for (std::int64_t i = 0; i < packed_shape.back(); ++i) {
      const std::int64_t lane = i % 128 / 4;
      const std::int64_t row = std::min(tile % row_tiles * 16 + lane / 4 + i % 4 / 2 * 8, rows - 1);
      const std::int64_t key = i / 128 * 8 + lane % 4 * 2 + i % 2;
      *to++ = key < keys ? from[(tile / row_tiles * rows + row) * keys + key] : -INFINITY;
    }
  }
  return packed;
}

void write_packed_bias(TacticWriter& writer, const LayerTensor& bias, std::int64_t padded_keys,
                       std::size_t rank) {
  Shape shape = bias.layout.shape;
  shape.insert(shape.begin(), std::max(rank, shape.size()) - shape.size(), 1);
  shape.end()[-2] = divide_up(rows_of(bias), 16);
  shape.back() = 16 * padded_keys;
  writer.tensor("Bias",
                {fmt::format("{} as fragments of {} keys", bias.value, padded_keys),
                 [shape, values = *bias.constant] { return as_fragments(values, shape); }},
                {DataType::kFloat32, shape, row_major_strides(shape)});
}

}  // namespace

void write_attention(TacticWriter& writer, const Layer& layer, std::int64_t padded_keys,
                     std::size_t rank) {
  const LayerTensor& output = layer.outputs[0];
  writer.tensor("Queries", layer.inputs[0], rank);
  writer.tensor("Keys", layer.inputs[1], rank);
  writer.tensor("Values", layer.inputs[2], rank);
  writer.tensor("Output", output, rank);
  writer.integer("kRows", rows_of(output));
  writer.integer("kKeys", rows_of(layer.inputs[1]));
  writer.integer("kDepth", columns_of(layer.inputs[1]));
  writer.integer("kValueDepth", columns_of(output));
  writer.number("kScale", std::get<op::Attention>(layer.op).scale, DataType::kFloat32);

  const LayerTensor& bias = layer.inputs.back();
  const bool has_bias = layer.inputs.size() > 3;
  const bool packs = has_bias && bias.constant && rows_of(bias) == rows_of(output) &&
                     columns_of(bias) == rows_of(layer.inputs[1]);
  writer.flag("kHasBias", has_bias);
  writer.flag("kHasPackedBias", packs);
  if (packs) {
    write_packed_bias(writer, bias, padded_keys, rank);
  } else {
    writer.tensor("Bias", bias, rank);
  }
}

}  // namespace framejet
