#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/int8.hpp"
#include "compiler/kernels/conv/hopper_tiling.hpp"

namespace framejet {
namespace {

/// The output channel at `column` of a warp's 8-column fragments. An mma leaves each lane with two
/// columns of each fragment, and this order makes those a run of adjacent channels.
int channel_of_column(int column, int run) {
  const int span = 4 * run;
  const int fragment = column % span / 8;
  return column / span * span + column % 8 / 2 * run + fragment * 2 + column % 2;
}

Tensor quantized_if_int8(const Tensor& weights, const ConvProblem& problem) {
  if (problem.precision != Precision::kInt8) {
    return weights;
  }
  const std::vector<float> scales = find_weight_scales(weights).value();
  const std::int64_t each = weights.size() / std::ssize(scales);
  const std::span<const float> from = weights.values<float>();
  Tensor levels(weights.type());
  const std::span<float> to = levels.values<float>();
  for (std::int64_t i = 0; i < weights.size(); ++i) {
    to[i] = quantize_to_int8(from[i], scales[i / each]);
  }
  return levels;
}

/// One output channel's weights. Where groups were merged, they cover only some of the inputs.
struct OwnWeights {
  const float* values;  ///< Indexed [input channel][tap].
  int first_input;
  int inputs;
};

OwnWeights weights_of(const Tensor& weights, const ConvProblem& problem, int channel) {
  const auto inputs = static_cast<int>(weights.shape()[1]);
  const int outputs = problem.output_channels / (problem.input_channels / inputs);
  return {weights.values<float>().data() + std::int64_t{channel} * inputs * problem.taps(),
          channel % problem.output_channels / outputs * inputs, inputs};
}

/// The layout is [16 channels][k-step][lane]. A lane has 4 bytes of each of the k-step's two
/// vectors, for one column and then for the column 8 further on.
Tensor pack(const Tensor& weights, const ConvProblem& problem, int run, int padded_channels,
            int k_steps) {
  const int per_word = problem.per_vector() / 4;
  const int taps = problem.taps();

  Tensor packed({DataType::kFloat32,
                 {problem.groups, padded_channels / 16, k_steps, 32, problem.per_vector()}});
  const std::span<float> to = packed.values<float>();
  for (int group = 0; group < problem.groups; ++group) {
    for (int column = 0; column < padded_channels; ++column) {
      const int channel = channel_of_column(column, run);
      if (channel >= problem.output_channels) {
        continue;
      }
      const std::int64_t tile = (std::int64_t{group} * padded_channels + column) / 16;
      const OwnWeights own =
          weights_of(weights, problem, group * problem.output_channels + channel);
      const float* from = own.values;
      for (int input = own.first_input; input < own.first_input + own.inputs; ++input) {
        const int lane = column % 8 * 4 + input % problem.per_vector() / per_word;
        for (int tap = 0; tap < taps; ++tap) {
          const int vector = tap * problem.vectors_per_tap() + input / problem.per_vector();
          const int word = column % 16 / 8 * 2 + vector % 2;
          to[(((tile * k_steps + vector / 2) * 32 + lane) * 4 + word) * per_word +
             input % per_word] = *from++;
        }
      }
    }
  }
  return packed.cast(problem.element());
}

/// Tensor cores truncate the low 13 bits of a float32, so the weights are rounded here.
float rounded_to_tf32(float value) {
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(value);
  return std::isfinite(value) ? std::bit_cast<float>((bits + 0x1000) & ~0x1fffU) : value;
}

/// The layout is [block of `channels`][chunk of input channels][tap][column]. Each entry is a row
/// of `row_bytes`, swizzled as SwizzledRows expects.
template <typename Element, typename Convert>
Tensor swizzle(const Tensor& weights, const ConvProblem& problem, int channels, int row_bytes,
               Convert convert) {
  constexpr int kPerVector = 16 / sizeof(Element);
  const int row_vectors = row_bytes / 16;
  const int taps = problem.taps();
  const auto padded = static_cast<int>(round_up(problem.output_channels, channels));
  const std::int64_t blocks = problem.groups * padded / channels;
  const std::int64_t chunks = divide_up(problem.vectors_per_tap(), row_vectors);
  const std::int64_t tap_elements = std::int64_t{channels} * row_vectors * kPerVector;

  Tensor packed({problem.element(), {blocks, chunks, taps, tap_elements}});
  const std::span<Element> to = packed.values<Element>();
  for (int column = 0; column < blocks * channels; ++column) {
    const int channel = channel_of_column(column % padded, problem.run(channels));
    if (channel >= problem.output_channels) {
      continue;
    }
    const int row = column % channels;
    const int swizzle_mask = row * row_vectors / 8 % row_vectors;
    const OwnWeights own =
        weights_of(weights, problem, column / padded * problem.output_channels + channel);
    const float* from = own.values;
    for (int input = own.first_input; input < own.first_input + own.inputs; ++input) {
      const int vector = input / kPerVector;
      const std::int64_t first =
          (column / channels * chunks + vector / row_vectors) * taps * tap_elements +
          std::int64_t{row * row_vectors + (vector % row_vectors ^ swizzle_mask)} * kPerVector +
          input % kPerVector;
      for (int tap = 0; tap < taps; ++tap) {
        to[first + tap * tap_elements] = convert(*from++);
      }
    }
  }
  return packed;
}

Tensor swizzle_any(const Tensor& weights, const ConvProblem& problem, int channels, int row_bytes) {
  const Tensor all = quantized_if_int8(weights, problem);
  switch (problem.precision) {
    case Precision::kInt8:
      return swizzle<std::int8_t>(all, problem, channels, row_bytes,
                                  [](float count) { return static_cast<std::int8_t>(count); });
    case Precision::kFp16:
      return swizzle<Half>(all, problem, channels, row_bytes,
                           [](float weight) { return Half(weight); });
    default:
      return swizzle<float>(all, problem, channels, row_bytes, rounded_to_tf32);
  }
}

/// Permutes the input channels of a 1x1 convolution's weights into the order in which
/// WarpSums::as_operands leaves them: a lane's runs of channels fill its word of each vector.
Tensor permute_for_pair(const Tensor& weights, const ConvProblem& problem, int run) {
  const std::int64_t inputs = weights.shape()[1];
  const int per_word = problem.per_vector() / 4;
  Tensor moved({DataType::kFloat32, {problem.output_channels, problem.input_channels, 1, 1}});
  const std::span<const float> from = weights.values<float>();
  const std::span<float> to = moved.values<float>();
  for (int input = 0; input < inputs; ++input) {
    const int lane = input / run % 4;
    const int in_lane = input / (4 * run) * run + input % run;
    const int depth = (in_lane / per_word * 4 + lane) * per_word + in_lane % per_word;
    for (std::int64_t output = 0; output < problem.output_channels; ++output) {
      to[output * problem.input_channels + depth] = from[output * inputs + input];
    }
  }
  return moved;
}

}  // namespace

Table packed_weights(const LayerTensor& weights, const ConvProblem& problem,
                     const ConvTiling& tiling) {
  const int run = problem.run(16 * tiling.tiles_n);
  const auto channels =
      static_cast<int>(round_up(problem.output_channels, tiling.block_channels()));
  const int k_steps = tiling.iters * tiling.warps_k;
  return {
      fmt::format("{} as fragments {} {} {} {} {} {}", weights.value, to_string(problem.precision),
                  problem.groups, problem.input_channels, run, channels, k_steps),
      [=] {
        return pack(quantized_if_int8(*weights.constant, problem), problem, run, channels, k_steps);
      }};
}

Table packed_second_weights(const LayerTensor& weights, ConvProblem problem, int depth,
                            int first_run) {
  const auto channels = static_cast<int>(round_up(problem.output_channels, 16));
  problem.input_channels = depth;
  return {fmt::format("{} as second fragments {} {} {}", weights.value, problem.run(channels),
                      depth, first_run),
          [=] {
            return pack(permute_for_pair(*weights.constant, problem, first_run), problem,
                        problem.run(channels), channels, depth / 16);
          }};
}

Table swizzled_weights(const LayerTensor& weights, const ConvProblem& problem,
                       const HopperTiling& tiling) {
  const int channels = tiling.channels;
  const int row_bytes = tiling.row_bytes;
  return {fmt::format("{} as swizzled rows {} {} {} {}", weights.value,
                      to_string(problem.precision), problem.run(channels), channels, row_bytes),
          [=] { return swizzle_any(*weights.constant, problem, channels, row_bytes); }};
}

Table second_weights(const LayerTensor& weights, ConvProblem problem, const SecondTiling& tiling,
                     int first_run) {
  problem.input_channels = tiling.depth_bytes / problem.element_bytes();
  return {fmt::format("{} as second {} {} {} {} {}", weights.value, to_string(problem.precision),
                      problem.run(tiling.channels), tiling.channels, tiling.depth_bytes, first_run),
          [=] {
            return swizzle_any(permute_for_pair(*weights.constant, problem, first_run), problem,
                               tiling.channels, tiling.row_bytes());
          }};
}

Table padded_bias(const Layer& layer, const ConvProblem& problem, int block_channels) {
  const auto channels = static_cast<int>(round_up(problem.output_channels, block_channels));
  const LayerTensor& weights = layer.inputs[1];
  const LayerTensor& bias = layer.inputs[2];
  const float input_scale = layer.inputs[0].layout.scale;
  // Layers may share a bias but not INT8 scales, so the table's name must tell them apart.
  const std::string suffix =
      input_scale > 0 ? fmt::format(" with the scales of {} by {}", weights.value, input_scale)
                      : "";
  return {fmt::format("{} as {} rows of {}{}", bias.value, problem.groups, channels, suffix), [=] {
            Tensor table({DataType::kFloat32, {input_scale > 0 ? 2 : 1, problem.groups, channels}});
            const Layout rows{
                DataType::kFloat32, {problem.groups, problem.output_channels}, {channels, 1}};
            scatter(bias.constant->reshaped(rows.shape), rows, table.bytes().data());
            if (input_scale > 0) {
              std::vector<float> scales = find_weight_scales(*weights.constant).value();
              for (float& scale : scales) {
                scale *= input_scale;
              }
              scatter(Tensor::of(rows.shape, scales), rows,
                      table.bytes().data() + table.bytes().size() / 2);
            }
            return table;
          }};
}

}  // namespace framejet
