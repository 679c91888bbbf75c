#include "conv_specs.hpp"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "base/int8.hpp"
#include "compiler/plan/precisions.hpp"
#include "support/graphs/graph_cases.hpp"

namespace framejet::test {
namespace {

using enum DataType;

constexpr Precision kPrecisions[] = {Precision::kFp16, Precision::kInt8, Precision::kTf32,
                                     Precision::kFp32};

op::Window square(int size, int stride = 1) {
  const std::array<int, 2> half{size / 2, size / 2};
  return {{size, size}, {stride, stride}, {1, 1}, half, half};
}

constexpr op::Window kLopsided{{2, 5}, {1, 1}, {3, 2}, {0, 4}, {2, 1}};

/// Places a tensor in its own buffer, with a vector of unrelated channels on either side.
LayerTensor place_slice(Plan& plan, const Shape& shape, DataType element, float step) {
  const int vector = 16 / size_bytes(element);
  const std::int64_t pitch = round_up(shape[1], vector) + std::int64_t{2} * vector;
  const std::int64_t image = shape[2] * shape[3] * pitch;
  const Layout layout{element,
                      shape,
                      {image, 1, shape[3] * pitch, pitch},
                      shape[0] * image,
                      element == kInt8 ? step : 0};
  plan.buffers.push_back({layout.item_stride * size_bytes(element), false, plan.arena_bytes});
  plan.arena_bytes += round_up(plan.buffers.back().bytes, 256);
  plan.placements.push_back({static_cast<int>(plan.buffers.size()) - 1, vector, layout});
  return {static_cast<ValueId>(plan.placements.size()) - 1, layout, vector};
}

LayerTensor place_constant(Plan& plan, const Shape& shape) {
  plan.placements.push_back({.layout = dense_layout({kFloat32, shape})});
  return {static_cast<ValueId>(plan.placements.size()) - 1, plan.placements.back().layout};
}

Layer place_conv(Plan& plan, const LayerTensor& image, const ConvSpec& spec) {
  // These scales make the largest results saturate.
  constexpr float kOutputScale = 0.013F;
  constexpr float kResidualScale = 0.0061F;
  op::Conv conv{spec.window, spec.groups, {{}, {Function::kSilu}}};
  const Shape weights{spec.channels, image.layout.shape[1] / spec.groups, spec.window.size[0],
                      spec.window.size[1]};
  const TensorType types[] = {
      {kFloat32, image.layout.shape}, {kFloat32, weights}, {kFloat32, {spec.channels}}};
  const Shape result = infer_types(conv, types)[0].shape;
  std::vector inputs{image, place_constant(plan, weights), place_constant(plan, {spec.channels})};
  if (spec.residual) {
    inputs.push_back(place_slice(plan, result, *spec.residual, kResidualScale));
    // A residual comes before or after the activation.
    const Instruction residual{Function::kInput, kFloat32, {1}};
    conv.epilogue =
        spec.channels / 16 % 2 == 0
            ? Expression{{},
                         residual,
                         {Function::kAdd, kFloat32, {0, 1}},
                         {Function::kSilu, kFloat32, {2}}}
            : Expression{{}, {Function::kSilu}, residual, {Function::kAdd, kFloat32, {1, 2}}};
  }
  return {conv, inputs, {place_slice(plan, result, spec.output, kOutputScale)}, spec.precision};
}

/// Stores all of the chain's tensors in the operand type of `precision`.
ChainSpec in_precision(ChainSpec spec, Precision precision) {
  spec.name += fmt::format("_{}", to_string(precision));
  for (ConvSpec& conv : spec.convs) {
    conv.precision = precision;
    conv.output = operand_element(precision);
    conv.residual = conv.residual ? std::optional(conv.output) : std::nullopt;
  }
  return spec;
}

class Dice {
 public:
  explicit Dice(unsigned seed) : generator_(seed) {}

  int below(int count) { return static_cast<int>(generator_() % count); }
  template <typename T>
  T any_of(std::initializer_list<T> values) {
    return values.begin()[below(static_cast<int>(values.size()))];
  }

  /// A convolution with a random precision, and any element types that a plan may give it.
  ConvSpec conv(std::int64_t channels, const op::Window& window, int precisions) {
    ConvSpec spec{channels, window, 1, kPrecisions[below(precisions)]};
    spec.output = any_of({kInt8, kFloat16, kFloat32});
    if (below(2) == 0) {
      spec.residual = any_of({kInt8, kFloat16, kFloat32});
    }
    return spec;
  }

  /// Turns `spec` into a fused pair.
  void add_second(ChainSpec& spec, std::int64_t channels) {
    spec.convs.push_back(conv(channels, {}, 2));
    spec.convs[0].output = operand_element(spec.convs[1].precision);
    spec.has_other_readers = below(2) == 0;
  }

 private:
  std::minstd_rand generator_;
};

}  // namespace

Chain::Chain(const ChainSpec& spec) : has_other_readers(spec.has_other_readers) {
  LayerTensor image =
      place_slice(plan, spec.image, operand_element(spec.convs[0].precision), 1.F / 127);
  for (const ConvSpec& conv : spec.convs) {
    image = layers.emplace_back(place_conv(plan, image, conv)).outputs[0];
  }
}

void Chain::make_up_weights() {
  for (Layer& layer : layers) {
    const Shape& shape = layer.inputs[1].layout.shape;
    Tensor weights = random_value({kFloat32, shape}, layer.inputs[1].value);
    // A power of two keeps the results near 1, and the weights exact in float16.
    const double depth = static_cast<double>(weights.size()) / static_cast<double>(shape[0]);
    const auto scale = static_cast<float>(std::exp2(std::round(std::log2(3 / depth) / 2)));
    for (float& weight : weights.values<float>()) {
      weight *= scale;
    }
    layer.inputs[1].constant =
        layer.precision == Precision::kInt8 ? fake_quantize_weights(weights) : weights;
    layer.inputs[2].constant = random_value({kFloat32, {shape[0]}}, layer.inputs[2].value);
  }
}

ConvChoices Chain::choices(const cuda::GpuInfo& gpu) const {
  return layers.size() == 1 ? ConvChoices(layers[0], gpu) : ConvChoices(pair(), gpu);
}

std::vector<ChainSpec> ragged_specs() {
  const auto with_residual = [](ConvSpec conv) {
    conv.residual = kFloat16;
    return conv;
  };
  const ChainSpec chosen[] = {
      {"pointwise_deep", {1, 520, 5, 7}, {{85}}},
      {"pointwise_wide", {1, 192, 3, 37}, {with_residual({384})}},
      {"pointwise_many", {2, 1152, 12, 17}, {with_residual({660})}},
      {"thin", {2, 19, 23, 37}, {{11, square(3)}}},
      {"strided", {1, 32, 21, 18}, {{80, square(3, 2)}}},
      {"deep", {1, 256, 9, 11}, {with_residual({128, square(3)})}},
      {"lopsided", {2, 40, 14, 19}, {{48, kLopsided}}},
      {"grouped", {1, 48, 8, 9}, {{72, square(3), 3}}},
      {"thin_groups", {2, 128, 9, 10}, {with_residual({128, square(3), 32})}},
      {"narrowing_pair", {1, 24, 21, 18}, {{75, square(3, 2)}, {27}}},
      {"widening_pair", {1, 64, 13, 11}, {{64, square(3)}, with_residual({256})}},
      {"thin_pair", {1, 32, 17, 19}, {{27, square(3)}, {3}}},
      {"sliced_pair", {2, 96, 9, 13}, {{384}, with_residual({90})}},
      {"shared_sliced_pair", {1, 128, 15, 14}, {with_residual({512}), {128}}, true},
      {"shared_pair", {2, 48, 9, 13}, {with_residual({256}), {64}}, true},
  };
  std::vector<ChainSpec> specs{
      {"thin_pair_to_int8", {1, 24, 9, 12}, {{32, square(3)}, {.channels = 16, .output = kInt8}}}};
  for (const ChainSpec& spec : chosen) {
    for (const Precision precision : std::span(kPrecisions, spec.convs.size() == 1 ? 4 : 2)) {
      specs.push_back(in_precision(spec, precision));
    }
  }
  return specs;
}

std::vector<ChainSpec> random_ragged_specs() {
  constexpr std::size_t kCount = 1800;
  constexpr std::int64_t kMaxWeights = 1'800'000;
  Dice dice(1);
  std::vector<ChainSpec> specs;
  while (specs.size() < kCount) {
    const bool is_pair = dice.below(3) == 0;
    const auto width = [&](int largest) {
      return 16 * (1 + dice.below(largest / 16)) - dice.any_of({0, 0, 3, 8});
    };
    const op::Window window = dice.any_of({square(1), square(1), square(3), square(3), square(3),
                                           square(3, 2), square(5), kLopsided});
    const int inputs =
        dice.any_of({3, 8, 16, 24, 32, 45, 64, 96, 125, 192, 380, 512, 768, 1536, 3072});
    ChainSpec spec{
        fmt::format("random_{}", specs.size()),
        {1 + dice.below(2), inputs, 5 + dice.below(4), 7 + dice.below(7)},
        {dice.conv(width(is_pair ? 256 : dice.any_of({96, 256, 640})), window, is_pair ? 3 : 4)}};
    if (is_pair) {
      dice.add_second(spec, width(dice.any_of({128, 320})));
    }
    if (spec.convs[0].channels * inputs * window.size[0] * window.size[1] <= kMaxWeights) {
      specs.push_back(spec);
    }
  }
  return specs;
}

std::vector<ChainSpec> network_sized_specs() {
  Dice dice(2);
  std::vector<ChainSpec> specs;
  for (int channels = 16; channels <= 1280; channels += channels < 672 ? 16 : 304) {
    for (int i = 0; i < (channels <= 256 ? 60 : 12); ++i) {
      const op::Window window =
          dice.any_of({square(1), square(1), square(3), square(3), square(3, 2), square(7, 2)});
      const int inputs = dice.any_of({8, 16, 32, 48, 64, 80, 128, 256, 384, 768, 1024, 3072});
      const int side = dice.any_of({7, 20, 56, 160});
      const bool is_pair = channels <= 256 && i % 2 == 0;
      ChainSpec& spec = specs.emplace_back(
          ChainSpec{"", {1, inputs, side, side}, {dice.conv(channels, window, is_pair ? 3 : 4)}});
      if (is_pair) {
        dice.add_second(spec, std::int64_t{16} * (1 + dice.below(dice.any_of({8, 32}))));
      }
    }
  }
  return specs;
}

}  // namespace framejet::test
