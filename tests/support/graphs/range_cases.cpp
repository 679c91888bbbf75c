#include "support/graphs/graph_cases.hpp"

namespace framejet::test {
namespace {

using enum Function;

ValueId project_to(Net& n, ValueId x, std::int64_t features, double offset = 0) {
  const ValueId weights = n.random({features, n.shape(x).back()}, -0.3F, 0.3F);
  return n.linear(x, {weights, n.apply(kAdd, {n.random({features}), offset})});
}

ValueId tokens_near(Net& n, double offset) {
  return project_to(n, n.input({1, 9, 16}), 32, offset);
}

ValueId masked_weights(Net& n, ValueId x) {
  const ValueId scores = n.matmul(x, n.transpose(x, {0, 2, 1}));
  const ValueId hidden = n.cast(n.input({9, 1}, DataType::kBool), DataType::kFloat32);
  const ValueId mask = n.apply(kMul, {n.apply(kMax, {hidden, n.transpose(hidden, {1, 0})}), -1e12});
  return n.add(op::Softmax{2}, {n.apply(kAdd, {n.apply(kMul, {scores, 0.1}), mask})});
}

constexpr GraphCase kRangeCases[] = {
    {"norm_near_plus_1000",
     [](Net& n) { n.output(project_to(n, n.spelled_out_norm(tokens_near(n, 1000), {2}), 8)); }},
    {"norm_of_plus_and_minus_1000",
     [](Net& n) {
       const ValueId x = n.apply(kMul, {n.apply(kSign, {n.random({32})}), tokens_near(n, 1000)});
       n.output(project_to(n, n.spelled_out_norm(x, {2}), 8));
     }},
    {"root_mean_square_near_1000",
     [](Net& n) {
       const ValueId x = tokens_near(n, -1000);
       const ValueId mean =
           n.add(op::Reduce{op::Reduce::Kind::kMean, {2}}, {n.apply(kMul, {x, x})});
       n.output(project_to(n, n.apply(kDiv, {x, n.apply(kSqrt, {mean})}), 8));
     }},
    {"mask_in_attention",
     [](Net& n) {
       const ValueId x = tokens_near(n, 0);
       n.output(project_to(n, n.matmul(masked_weights(n, x), x), 8));
     }},
    {"mask_in_softmax",
     [](Net& n) { n.output(project_to(n, masked_weights(n, tokens_near(n, 0)), 8)); }},
    {"linear_attention_past_65504",
     [](Net& n) {
       const ValueId x = tokens_near(n, 200);
       const ValueId mixed = n.matmul(x, n.matmul(n.transpose(x, {0, 2, 1}), x));
       n.output(project_to(n, n.apply(kDiv, {mixed, n.slice(mixed, {2, 0, 1})}), 8));
     }},
    {"weights_past_65504",
     [](Net& n) {
       const ValueId tiny = n.apply(kMul, {n.input({1, 9, 16}), 1e-6});
       n.output(project_to(n, n.matmul(tiny, n.random({16, 8}, -1e6F, 1e6F)), 8));
     }},
    {"coordinates_near_1000",
     [](Net& n) {
       n.output(project_to(n, n.apply(kSin, {n.slice(tokens_near(n, 1000), {2, 0, 16})}), 8));
     }},
};

}  // namespace

std::span<const GraphCase> range_cases() { return kRangeCases; }

}  // namespace framejet::test
