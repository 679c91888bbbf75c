#include <cmath>

#include "compiler/ir/reference.hpp"
#include "compiler/passes/passes.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using enum Function;
using test::Net;

/// Runs the passes, checks that the results are unchanged, and lists the remaining operators.
std::string fused(const std::function<ValueId(Net&)>& build) {
  const Graph before = test::make_graph([&](Net& n) { n.output(build(n)); });
  Graph graph = before;
  optimize(graph, Precision::kFp16);
  const std::vector<Tensor> inputs = test::random_items(graph, 1)[0];
  EXPECT_THAT(reference::run(graph, inputs)[0],
              test::is_close_to(reference::run(before, inputs)[0]));

  std::string names;
  for (const Node& node : graph.nodes) {
    const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
    const std::string_view name = elementwise != nullptr
                                      ? name_of(elementwise->expression.back().function)
                                      : name_of(node.op);
    if (name != "Reshape" && name != "Transpose") {
      names += (names.empty() ? "" : " ") + std::string(name);
    }
  }
  return names;
}

ValueId mean_along(Net& n, ValueId x, std::vector<int> axes) {
  return n.add(op::Reduce{op::Reduce::Kind::kMean, std::move(axes)}, {x});
}

TEST(Norms, ASpelledOutLayerNormIsOneStepWithItsScaleAndShift) {
  EXPECT_EQ(fused([](Net& n) {
              const ValueId normal = n.spelled_out_norm(n.input({2, 5, 12}), {2});
              return n.apply(kAdd, {n.apply(kMul, {normal, n.random({12})}), n.random({12})});
            }),
            "Normalize");
}

TEST(Norms, TheyMayGoOverChannelsOrSeveralAxes) {
  EXPECT_EQ(fused([](Net& n) {
              return n.spelled_out_norm(n.input({1, 6, 3, 4}), {1});
            }),
            "Normalize");
  EXPECT_EQ(fused([](Net& n) {
              return n.spelled_out_norm(n.input({1, 6, 3, 4}), {2, 3});
            }),
            "Normalize");
}

TEST(Norms, TheyMayMultiplyByAReciprocalAndCentreTwice) {
  EXPECT_EQ(fused([](Net& n) {
              const ValueId x = n.input({5, 12});
              const auto centred = [&] { return n.apply(kSub, {x, mean_along(n, x, {1})}); };
              const ValueId once = centred();
              const ValueId variance = mean_along(n, n.apply(kMul, {once, once}), {1});
              const ValueId root = n.apply(kSqrt, {n.apply(kAdd, {1e-6, variance})});
              return n.apply(kMul, {n.apply(kDiv, {1.0, root}), centred()});
            }),
            "Normalize");
}

TEST(Norms, AVarianceAlongAnotherAxisIsNoNorm) {
  EXPECT_THAT(fused([](Net& n) {
                const ValueId x = n.input({6, 6});
                const ValueId centred = n.apply(kSub, {x, mean_along(n, x, {1})});
                const ValueId variance = mean_along(n, n.apply(kPow, {centred, 2.0}), {0});
                return n.apply(kDiv, {centred, n.apply(kSqrt, {n.apply(kAdd, {variance, 1e-5})})});
              }),
              testing::Not(testing::HasSubstr("Normalize")));
}

std::string fused_activation(const std::function<ValueId(Net&, ValueId)>& gate, bool halves_first) {
  return fused([&](Net& n) {
    const ValueId x = n.input({9});
    const ValueId opening = n.apply(kAdd, {1.0, gate(n, x)});
    return halves_first ? n.apply(kMul, {n.apply(kMul, {0.5, x}), opening})
                        : n.apply(kMul, {n.apply(kMul, {opening, x}), 0.5});
  });
}

TEST(Gelu, BothFormsAreRecognisedInAnyGrouping) {
  const auto exact = [](Net& n, ValueId x) {
    return n.apply(kErf, {n.apply(kDiv, {x, std::sqrt(2.0)})});
  };
  const auto rough = [](Net& n, ValueId x) {
    const ValueId cubic = n.apply(kAdd, {x, n.apply(kMul, {n.apply(kPow, {x, 3.0}), 0.044715})});
    return n.apply(kTanh, {n.apply(kMul, {cubic, 0.7978845608})});
  };
  for (const bool halves_first : {false, true}) {
    EXPECT_EQ(fused_activation(exact, halves_first), "gelu");
    EXPECT_EQ(fused_activation(rough, halves_first), "gelu_tanh");
  }
}

TEST(Gelu, AnotherSlopeIsLeftAsItIs) {
  const auto steeper = [](Net& n, ValueId x) { return n.apply(kErf, {n.apply(kMul, {x, 0.71})}); };
  EXPECT_EQ(fused_activation(steeper, true), "mul");
}

using Change = std::function<ValueId(Net&, ValueId)>;

/// 4 windows of 2 heads, with 5 queries and 7 keys.
std::string fused_attention(const Change& to_weights) {
  return fused([&](Net& n) {
    const ValueId queries = n.apply(kMul, {n.input({4, 2, 5, 8}), 0.6});
    const ValueId keys = n.apply(kMul, {n.transpose(n.input({4, 2, 7, 8}), {0, 1, 3, 2}), 0.6});
    return n.matmul(to_weights(n, n.matmul(queries, keys)), n.input({4, 1, 7, 6}));
  });
}

ValueId softmax(Net& n, ValueId scores) { return n.add(op::Softmax{n.rank(scores) - 1}, {scores}); }

TEST(Attention, ScalesAndPyTorchsGuardAgainstNaNFuse) {
  EXPECT_EQ(fused_attention([](Net& n, ValueId scores) {
              const ValueId weights = softmax(n, n.apply(kDiv, {scores, 3.0}));
              return n.apply(kSelect, {n.apply(kIsNan, {weights}), 0.0, weights});
            }),
            "Attention");
}

TEST(Attention, ABiasAndAMaskForEachWindowFuse) {
  EXPECT_EQ(fused_attention([](Net& n, ValueId scores) {
              const ValueId biased = n.apply(kAdd, {scores, n.random({2, 5, 7})});
              const ValueId windows = n.reshape(biased, {2, 2, 2, 5, 7});
              const ValueId masked = n.apply(kAdd, {n.random({2, 1, 5, 7}), windows});
              return softmax(n, n.apply(kMul, {n.reshape(masked, {4, 2, 5, 7}), 2.0}));
            }),
            "Attention");
}

TEST(Attention, AFillIsABiasOnlyIfItMasks) {
  const auto filled_with = [](double fill) {
    return fused_attention([&](Net& n, ValueId scores) {
      return softmax(n, n.apply(kSelect, {n.input({5, 7}, DataType::kBool), fill, scores}));
    });
  };
  EXPECT_EQ(filled_with(-1e12), "select Attention");
  EXPECT_THAT(filled_with(-2), testing::HasSubstr("Softmax"));
}

TEST(Attention, ABiasIsDroppedOnlyIfAllKeysShareIt) {
  const auto with_key_bias = [](const Shape& shape) {
    return fused([&](Net& n) {
      const ValueId keys = n.apply(kAdd, {n.random(shape), n.input({1, 7, 8})});
      return n.attention(n.input({1, 5, 8}), keys, n.input({1, 7, 8}), 2);
    });
  };
  EXPECT_EQ(with_key_bias({8}), "mul Attention");
  EXPECT_EQ(with_key_bias({7, 8}), "add mul Attention");
}

TEST(Attention, ASoftmaxOverTheQueriesDoesNotFuse) {
  EXPECT_THAT(
      fused_attention([](Net& n, ValueId scores) { return n.add(op::Softmax{2}, {scores}); }),
      testing::HasSubstr("Softmax"));
}

TEST(Attention, ItFusesWithChannelsFirst) {
  EXPECT_EQ(fused([](Net& n) {
              const ValueId scores =
                  n.matmul(n.transpose(n.input({2, 8, 5}), {0, 2, 1}), n.input({2, 8, 7}));
              return n.matmul(n.input({2, 6, 7}), n.transpose(softmax(n, scores), {0, 2, 1}));
            }),
            "Attention");
}

}  // namespace
}  // namespace framejet
