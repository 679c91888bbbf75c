#include <cmath>
#include <tuple>

#include "support/graphs/graph_cases.hpp"

namespace framejet::test {
namespace {

using enum Function;
using Kind = op::Reduce::Kind;

void split_block(Net& n) {
  const ValueId both = n.silu(n.conv(n.silu(n.conv(n.input({1, 3, 24, 32}), 16, 3, 2)), 32));
  const ValueId left = n.slice(both, {1, 0, 16});
  const ValueId right = n.slice(both, {1, 16, 16});
  const ValueId deep = n.apply(kAdd, {right, n.silu(n.conv(n.silu(n.conv(right, 16, 3)), 16, 3))});
  n.output(n.apply(kSigmoid, {n.conv(n.concat(1, {left, right, deep}), 24)}));
}

void distance_head(Net& n) {
  const ValueId fine = n.silu(n.conv(n.input({1, 8, 8, 8}), 16, 3));
  const ValueId coarse = n.silu(n.conv(fine, 16, 3, 2));
  const auto over_levels = [&](std::int64_t channels) {
    return n.concat(2, {n.reshape(n.conv(fine, channels), {1, channels, 64}),
                        n.reshape(n.conv(coarse, channels), {1, channels, 16})});
  };
  const ValueId bins = n.transpose(n.reshape(over_levels(64), {1, 4, 16, 80}), {0, 2, 1, 3});
  const ValueId distances = n.reshape(n.conv(n.add(op::Softmax{1}, {bins}), 1), {1, 4, 80});
  n.output(n.concat(
      1, {n.apply(kMul, {distances, n.random({80})}), n.apply(kSigmoid, {over_levels(24)})}));
}

void focus_stem(Net& n) {
  const ValueId x = n.input({1, 3, 12, 16});
  const auto quarter = [&](int y0, int x0) {
    return n.slice(n.slice(x, {2, y0, 6, 2}), {3, x0, 8, 2});
  };
  n.output(
      n.conv(n.concat(1, {quarter(0, 0), quarter(1, 0), quarter(0, 1), quarter(1, 1)}), 16, 3));
}

void residual_block(Net& n) {
  const auto norm = [&](ValueId x) {
    return n.batch_norm(x,
                        {{n.random({16}), n.random({16})}, n.random({16}), n.random({16}, 1, 2)});
  };
  const ValueId x = n.input({1, 8, 10, 9});
  const ValueId main = norm(n.conv(n.apply(kRelu, {norm(n.conv(x, 16, 3, 2))}), 16, 3));
  const ValueId sum = n.apply(kRelu, {n.apply(kAdd, {main, norm(n.conv(x, 16, 1, 2))})});
  const ValueId mean = n.add(op::Reduce{Kind::kMean, {2, 3}}, {sum});
  n.output(n.apply(kMul, {sum, n.apply(kSigmoid, {n.conv(mean, 16)})}));
}

void transformer_block(Net& n) {
  const auto linear = [&](ValueId x, std::int64_t features) {
    return n.linear(x,
                    {n.random({features, n.shape(x).back()}, -0.2F, 0.2F), n.random({features})});
  };
  const ValueId x = n.input({1, 21, 32});
  const ValueId mixed = linear(n.attention(linear(x, 32), linear(x, 32), linear(x, 32), 4), 32);
  const ValueId normal = n.layer_norm(n.apply(kAdd, {x, mixed}), {n.random({32}), n.random({32})});
  n.output(n.apply(kAdd, {normal, linear(n.apply(kGelu, {linear(normal, 72)}), 32)}));
}

void channel_shuffle(Net& n) {
  const ValueId x = n.conv(n.input({1, 4, 6, 5}), 20);
  const ValueId joined = n.concat(1, {n.slice(x, {1, 0, 10}), n.conv(n.slice(x, {1, 10, 10}), 10)});
  const ValueId mixed = n.transpose(n.reshape(joined, {1, 2, 10, 6, 5}), {0, 2, 1, 3, 4});
  n.output(n.reshape(n.conv(n.reshape(mixed, {1, 20, 6, 5}), 7, 3), {1, 210}));
}

/// A feature pyramid's upsampling, a two-branch RepVGG block, and a pair of heads.
void neck(Net& n) {
  const ValueId fine = n.silu(n.conv(n.input({1, 8, 6, 4}), 16));
  const op::Resize::Axis rows{2, 1, {0, 0, 1, 1, 2, 2}, {1, 1, 1, 1, 1, 1}};
  const op::Resize::Axis columns{3, 1, {0, 0, 1, 1}, {1, 1, 1, 1}};
  const ValueId grown = n.add(op::Resize{{rows, columns}}, {n.conv(fine, 24, 3, 2)});
  const ValueId x = n.silu(n.conv(n.concat(1, {grown, fine}), 16));
  const ValueId y = n.silu(n.apply(kAdd, {n.conv(x, 16), n.conv(x, 16, 3)}));
  n.output(n.conv(n.silu(n.conv(y, 8, 3)), 1));
  n.output(n.conv(n.silu(n.conv(y, 24, 3)), 1));
}

ValueId dense_layer(Net& n, ValueId x, std::int64_t features) {
  const float bound = 1.5F / std::sqrt(static_cast<float>(n.shape(x).back()));
  return n.linear(x,
                  {n.random({features, n.shape(x).back()}, -bound, bound), n.random({features})});
}

ValueId layer_norm(Net& n, ValueId x) {
  return n.layer_norm(x, {n.random({n.shape(x).back()}), n.random({n.shape(x).back()})});
}

/// Residual streams whose norms fit one warp, one block, and only a cluster of blocks.
void residual_streams(Net& n) {
  for (const auto& [features, hidden] : {std::pair(37, 24), {192, 64}, {600, 256}}) {
    const ValueId stream = n.input({1, 75, features});
    const ValueId x = n.apply(kAdd, {stream, dense_layer(n, n.input({1, 75, hidden}), features)});
    const ValueId mixed = dense_layer(n, layer_norm(n, x), 16);
    n.output(n.apply(kAdd, {x, dense_layer(n, mixed, features)}));
  }
}

/// A patch embedding and its norm, and a ConvNeXt block with a layer scale.
void convnext_block(Net& n) {
  const auto pixels = [&](ValueId x) { return n.transpose(x, {0, 2, 3, 1}); };
  const auto image = [&](ValueId x) { return n.transpose(x, {0, 3, 1, 2}); };
  const ValueId x = image(layer_norm(n, pixels(n.conv(n.input({2, 8, 18, 22}), 40, 3, 2))));
  const ValueId normal = layer_norm(n, pixels(n.conv(x, 40, 7, 1, 40)));
  const ValueId mixed = dense_layer(n, n.apply(kGelu, {dense_layer(n, normal, 80)}), 40);
  n.output(n.apply(kAdd, {n.apply(kMul, {image(mixed), n.random({40, 1, 1})}), x}));
}

/// Swin's shifted windows: 2 by 3 windows of 3 by 3 tokens.
void shifted_windows(Net& n) {
  const auto roll = [&](ValueId x, std::int64_t down, std::int64_t right) {
    for (const auto& [axis, by] : {std::pair(1, down), {2, right}}) {
      x = n.concat(axis,
                   {n.slice(x, {axis, by, n.shape(x)[axis] - by}), n.slice(x, {axis, 0, by})});
    }
    return x;
  };
  const auto regroup = [&](ValueId x, const Shape& apart, const Shape& joined) {
    return n.reshape(n.transpose(n.reshape(x, apart), {0, 2, 1, 3, 4}), joined);
  };
  const ValueId x = n.input({1, 6, 9, 32});
  const ValueId windows = regroup(roll(layer_norm(n, x), 1, 1), {2, 3, 3, 3, 32}, {6, 9, 32});
  const auto part = [&] { return dense_layer(n, windows, 32); };
  const ValueId mixed = n.attention(part(), part(), part(), 2, n.random({6, 2, 9, 9}));
  const ValueId back = regroup(dense_layer(n, mixed, 32), {2, 3, 3, 3, 32}, {1, 6, 9, 32});
  n.output(n.apply(kAdd, {x, roll(back, 5, 8)}));
}

void dense_block(Net& n) {
  std::vector parts{n.conv(n.input({1, 8, 9, 11}), 56)};
  for (const std::int64_t channels : {72, 128, 8}) {
    const ValueId all = n.concat(1, parts);
    const Shape each{n.shape(all)[1], 1, 1};
    const ValueId x = n.apply(kAdd, {n.apply(kMul, {all, n.random(each)}), n.random(each)});
    parts.push_back(n.conv(n.apply(kRelu, {n.conv(n.apply(kRelu, {x}), channels)}), 72, 3));
  }
  n.output(parts.back());
}

void squeeze_and_excite(Net& n) {
  ValueId x = n.input({2, 8, 13, 18});
  for (const auto& [channels, size, stride] : {std::tuple(40, 3, 1), {264, 5, 2}}) {
    const ValueId wide =
        n.silu(n.conv(n.silu(n.conv(x, channels)), channels, size, stride, channels));
    const ValueId means = n.add(op::Reduce{Kind::kMean, {2, 3}}, {wide});
    const ValueId gates = n.apply(kSigmoid, {n.conv(n.silu(n.conv(means, 8)), channels)});
    x = n.conv(n.apply(kMul, {gates, wide}), 24);
  }
  n.output(x);
}

/// The first block of a ResNeXt's stage.
void grouped_bottleneck(Net& n) {
  const auto relu = [&](ValueId x) { return n.apply(kRelu, {x}); };
  const ValueId x = relu(n.conv(n.input({1, 8, 9, 12}), 32, 3));
  const ValueId narrow = relu(n.conv(relu(n.conv(x, 64)), 64, 3, 2, 16));
  n.output(n.conv(relu(n.apply(kAdd, {n.conv(narrow, 128), n.conv(x, 128, 1, 2)})), 1));
}

/// A ResNet's stem, and where its first stage ends.
void pooled_stem(Net& n) {
  const auto relu = [&](ValueId x) { return n.apply(kRelu, {x}); };
  const op::Pool pool{op::Pool::Kind::kMax, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}};
  const ValueId x = n.add(pool, {n.conv(n.input({2, 3, 70, 46}), 40, 7, 2)});
  const ValueId wide = relu(n.apply(kAdd, {n.conv(relu(n.conv(x, 16, 3)), 40), x}));
  const ValueId main = n.conv(relu(n.conv(relu(n.conv(wide, 16)), 16, 3, 2)), 80);
  n.output(relu(n.apply(kAdd, {main, n.conv(wide, 80, 1, 2)})));
}

/// Two heads of 21 queries sample two levels, at 3 and 2 points.
void deformable_attention(Net& n) {
  std::vector<ValueId> levels;
  for (const auto& [side, points] : {std::pair(6, 3), {3, 2}}) {
    const ValueId image = n.conv(n.input({2, 8, side, side + 1}), 20);
    const Shape grid{2, 1, 21, points};
    const auto pixels = [&](double half) {
      return n.apply(kAdd, {n.apply(kMul, {n.input(grid), half + 1}), half});
    };
    levels.push_back(n.add(op::Sample{}, {image, pixels(side / 2.0), pixels(side / 2.0 - 0.5)}));
  }
  const ValueId weighted = n.apply(kMul, {n.concat(3, levels), n.input({2, 1, 21, 5})});
  n.output(n.add(op::Reduce{Kind::kSum, {3}}, {weighted}));
}

/// A ViT of one block, of which only the first token is classified.
void class_token(Net& n) {
  const ValueId patches = n.conv(n.input({1, 3, 30, 50}), 32, {{10, 10}, {10, 10}});
  ValueId x = n.transpose(n.reshape(patches, {1, 32, 15}), {0, 2, 1});
  const ValueId normal = layer_norm(n, x);
  const auto part = [&] { return dense_layer(n, normal, 32); };
  x = n.apply(kAdd,
              {x, dense_layer(n, n.attention(part(), part(), part(), 2, n.random({15, 15})), 32)});
  x = n.apply(kAdd,
              {x, dense_layer(n, n.apply(kGelu, {dense_layer(n, layer_norm(n, x), 64)}), 32)});
  n.output(n.at(layer_norm(n, x), 1, 0));
}

/// A DETR adds positions to its tokens before it projects them.
void positioned_tokens(Net& n) {
  const ValueId x = n.apply(kGelu, {dense_layer(n, n.input({1, 70, 8}), 48)});
  n.output(n.apply(
      kAdd, {dense_layer(n, n.apply(kAdd, {n.random({70, 48}), x}), 24), dense_layer(n, x, 24)}));
}

constexpr GraphCase kNetworkCases[] = {
    {"split_block", split_block},
    {"distance_head", distance_head},
    {"focus_stem", focus_stem},
    {"residual_block", residual_block},
    {"transformer_block", transformer_block},
    {"channel_shuffle", channel_shuffle},
    {"neck", neck},
    {"class_token", class_token},
    {"positioned_tokens", positioned_tokens},
    {"pooled_stem", pooled_stem},
    {"deformable_attention", deformable_attention},
    {"residual_streams", residual_streams},
    {"convnext_block", convnext_block},
    {"shifted_windows", shifted_windows},
    {"dense_block", dense_block},
    {"squeeze_and_excite", squeeze_and_excite},
    {"grouped_bottleneck", grouped_bottleneck},
};

}  // namespace

std::span<const GraphCase> network_cases() { return kNetworkCases; }

}  // namespace framejet::test
