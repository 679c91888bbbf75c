#include "support/graphs/graph_cases.hpp"

namespace framejet::test {
namespace {

using enum Function;

constexpr std::int64_t kChannels = 32;

ValueId scaled_conv(Net& n, ValueId x, float bound, int groups = 1) {
  const ValueId weights = n.random({kChannels, kChannels / groups, 1, 1}, -bound, bound);
  return n.add(op::Conv{{}, groups}, {x, weights, n.random({kChannels})});
}

/// A few of this tensor's values exceed 65504, though no weight does.
ValueId overflowing(Net& n) {
  return n.apply(kLeakyRelu,
                 {scaled_conv(n, n.conv(n.input({1, 16, 6, 7}), kChannels), 1e4F), 0.5});
}

ValueId brought_back(Net& n, ValueId x) { return scaled_conv(n, x, 1e-5F); }

void finish(Net& n, ValueId x) { n.output(n.conv(n.apply(kRelu, {n.conv(x, kChannels)}), 16)); }

constexpr GraphCase kOverflowCases[] = {
    {"then_relu", [](Net& n) { finish(n, n.apply(kRelu, {brought_back(n, overflowing(n))})); }},
    {"then_silu", [](Net& n) { finish(n, n.silu(brought_back(n, overflowing(n)))); }},
    {"then_relu6", [](Net& n) { finish(n, n.clip(brought_back(n, overflowing(n)), 0.0, 6.0)); }},
    {"then_sigmoid",
     [](Net& n) { finish(n, n.apply(kSigmoid, {brought_back(n, overflowing(n))})); }},
    {"then_tanh_output",
     [](Net& n) { n.output(n.apply(kTanh, {brought_back(n, overflowing(n))})); }},
    {"then_depthwise_relu",
     [](Net& n) { finish(n, n.apply(kRelu, {scaled_conv(n, overflowing(n), 2e-5F, kChannels)})); }},
    {"then_depthwise_silu",
     [](Net& n) { finish(n, n.silu(scaled_conv(n, overflowing(n), 2e-5F, kChannels))); }},
    {"then_squeeze_and_excite",
     [](Net& n) {
       const op::Reduce mean{op::Reduce::Kind::kMean, {2, 3}};
       const ValueId gate = n.apply(kSigmoid, {brought_back(n, n.add(mean, {overflowing(n)}))});
       finish(n, n.apply(kMul, {gate, n.random({1, kChannels, 2, 2})}));
     }},
    {"then_max_pool",
     [](Net& n) {
       const op::Pool pool{op::Pool::Kind::kMax, {{3, 3}}};
       finish(n, n.add(pool, {brought_back(n, overflowing(n))}));
     }},
    {"then_concat",
     [](Net& n) {
       const ValueId x = overflowing(n);
       finish(n, brought_back(n, n.concat(1, {n.slice(x, {1, 16, 16}), n.slice(x, {1, 0, 16})})));
     }},
    {"then_attention",
     [](Net& n) {
       const ValueId rows = n.reshape(brought_back(n, overflowing(n)), {1, kChannels, 42});
       const ValueId tokens = n.transpose(rows, {0, 2, 1});
       n.output(n.attention(tokens, tokens, tokens, 2));
     }},
    {"in_two_places",
     [](Net& n) {
       const ValueId x = n.apply(kTanh, {brought_back(n, overflowing(n))});
       finish(n, brought_back(n, n.apply(kRelu, {scaled_conv(n, x, 2e4F)})));
     }},
};

}  // namespace

std::span<const GraphCase> overflow_cases() { return kOverflowCases; }

}  // namespace framejet::test
