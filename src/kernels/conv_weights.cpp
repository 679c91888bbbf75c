#include <fmt/core.h>

#include <algorithm>

#include "kernels/conv_problem.hpp"

namespace framejet {
namespace {

/// The channel that is column `column` of a warp's 8-column fragments laid side by side. The mma
/// leaves a lane with two columns of each; this order makes those a run of neighbours.
int channel_of_column(int column, int run) {
  const int span = 4 * run;
  const int fragment = column % span / 8;
  return column / span * span + column % 8 / 2 * run + fragment * 2 + column % 2;
}

/// For each 16 channels, for each step, for each lane: 4 bytes of the step's first and of its
/// second vector, for one column and then for the column 8 further.
Tensor pack(const Tensor& weights, const ConvProblem& problem, int run, int padded_channels,
            int steps) {
  const int per_word = problem.per_vector() / 4;
  const int taps = problem.window.size[0] * problem.window.size[1];
  const auto own_inputs = static_cast<int>(weights.shape()[1]);
  const int own_outputs = problem.output_channels / (problem.input_channels / own_inputs);

  Tensor packed({DataType::kFloat32,
                 {problem.groups, padded_channels / 16, steps, 32, problem.per_vector()}});
  const std::span<const float> from = weights.values<float>();
  const std::span<float> to = packed.values<float>();
  for (int group = 0; group < problem.groups; ++group) {
    for (int column = 0; column < padded_channels; ++column) {
      const int channel = channel_of_column(column, run);
      if (channel >= problem.output_channels) {
        continue;
      }
      const std::int64_t tile = (std::int64_t{group} * padded_channels + column) / 16;
      std::int64_t source =
          (std::int64_t{group} * problem.output_channels + channel) * own_inputs * taps;
      for (int i = 0; i < own_inputs; ++i) {
        const int input = channel / own_outputs * own_inputs + i;
        const int lane = column % 8 * 4 + input % problem.per_vector() / per_word;
        for (int tap = 0; tap < taps; ++tap) {
          const int vector = tap * problem.vectors_per_tap() + input / problem.per_vector();
          const int word = column % 16 / 8 * 2 + vector % 2;
          to[(((tile * steps + vector / 2) * 32 + lane) * 4 + word) * per_word + input % per_word] =
              from[source++];
        }
      }
    }
  }
  return problem.precision == Precision::kFp16 ? packed.cast(DataType::kFloat16) : packed;
}

int padded_channels_of(const ConvProblem& problem, const ConvTiling& tiling) {
  return static_cast<int>(round_up(problem.output_channels, tiling.block_channels()));
}

}  // namespace

Table packed_weights(const LayerTensor& weights, const ConvProblem& problem,
                     const ConvTiling& tiling) {
  const int run = tiling.run();
  const int channels = padded_channels_of(problem, tiling);
  const int steps = tiling.turns * tiling.warps_k;
  return {
      fmt::format("{} as fragments {} {} {} {} {} {}", weights.value, to_string(problem.precision),
                  problem.groups, problem.input_channels, run, channels, steps),
      [=] { return pack(*weights.constant, problem, run, channels, steps); }};
}

Table padded_bias(const LayerTensor& bias, const ConvProblem& problem, const ConvTiling& tiling) {
  const int channels = padded_channels_of(problem, tiling);
  return {fmt::format("{} as {} rows of {}", bias.value, problem.groups, channels), [=] {
            Tensor padded({DataType::kFloat32, {problem.groups, channels}});
            const Layout rows{
                DataType::kFloat32, {problem.groups, problem.output_channels}, {channels, 1}};
            scatter(bias.constant->reshaped(rows.shape), rows, padded.bytes().data());
            return padded;
          }};
}

}  // namespace framejet
