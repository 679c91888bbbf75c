#include "compiler/passes/passes.hpp"

#include "compiler/ir/reference.hpp"
#include "compiler/plan/axis_orders.hpp"
#include "compiler/plan/plan.hpp"
#include "model/model.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/graphs/run_in_arena.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

using enum Function;
using test::Net;

/// The operator of each step in the FP16 plan, with native ports, for the graph from `build`.
std::string steps_of(const std::function<void(Net&)>& build) {
  const Plan plan = make_plan(test::make_graph(build), {Precision::kFp16, true});
  std::string names;
  for (const Step& step : plan.steps) {
    names += (names.empty() ? "" : " ") + std::string(name_of(plan.graph.nodes[step.node].op));
  }
  return names;
}

std::string steps_of(std::string_view network) {
  return steps_of(std::ranges::find(test::network_cases(), network, &test::GraphCase::name)->build);
}

TEST(Fusion, SplitsConcatsActivationsAndResidualsCostNoStep) {
  // The last step converts the result to the NCHW layout that the model declares.
  EXPECT_EQ(steps_of("split_block"), "Conv Conv Conv Conv Conv Elementwise");
}

TEST(Fusion, BatchNormsAndTheShortcutJoinTheirConvolutions) {
  EXPECT_EQ(steps_of("residual_block"), "Conv Conv Conv Reduce Conv Elementwise");
}

TEST(Fusion, ATransformerBlockIsItsProductsAndOneNorm) {
  EXPECT_EQ(steps_of("transformer_block"), "Elementwise Conv Attention Conv Normalize Conv Conv");
}

TEST(Fusion, ShiftedWindowsMoveNoToken) {
  EXPECT_EQ(steps_of("shifted_windows"), "Normalize Conv Attention Conv");
}

TEST(Fusion, ADenseBlockCopiesNoPart) {
  EXPECT_EQ(steps_of("dense_block"),
            "Conv Elementwise Conv Conv Elementwise Conv Conv Elementwise Conv Conv Elementwise");
}

TEST(Fusion, AWideningShortcutJoinsTheLastConvolutionOfItsBlock) {
  // The copy takes every other pixel.
  EXPECT_EQ(steps_of("grouped_bottleneck"), "Conv Conv Conv Elementwise Conv Conv");
}

TEST(Fusion, DeformableAttentionIsOneStep) {
  EXPECT_EQ(steps_of("deformable_attention"), "Conv Conv SampleSum");
}

TEST(Fusion, AStridedShortcutComputesItsPixelsAgainRatherThanCopyingThem) {
  EXPECT_EQ(steps_of("pooled_stem"), "Conv Pool Conv Conv Conv Conv Conv Conv Elementwise");
}

TEST(Fusion, OnlyTheClassTokenGoesThroughTheLastBlock) {
  Graph graph =
      test::make_graph(std::ranges::find(test::network_cases(), std::string_view("class_token"),
                                         &test::GraphCase::name)
                           ->build);
  optimize(graph, Precision::kFp16);
  std::vector<std::int64_t> tokens;
  for (const Node& node : graph.nodes) {
    if (const Shape& shape = graph.shape(node.outputs[0]); holds_any<op::Conv>(node.op)) {
      tokens.push_back(element_count(shape) / shape[1]);
    }
  }
  // The patches, the keys and values together, and then the queries and the three layers after
  // them.
  EXPECT_THAT(tokens, testing::UnorderedElementsAre(15, 15, 1, 1, 1, 1));
}

TEST(Fusion, APixelShuffleBetweenConvolutionsIsOneCopy) {
  EXPECT_EQ(steps_of([](Net& n) {
              const ValueId phases = n.reshape(n.conv(n.input({1, 8, 3, 5}), 32), {2, 2, 8, 3, 5});
              n.output(n.conv(n.reshape(n.transpose(phases, {2, 3, 0, 4, 1}), {1, 8, 6, 10}), 1));
            }),
            "Conv Elementwise Conv");
}

TEST(Fusion, ANeckNeedsNoResizeAndOneConvolutionForEachPair) {
  EXPECT_EQ(steps_of("neck"), "Conv Conv Conv Conv Conv Conv Conv Conv");
}

TEST(Fusion, LayersStayApartWherePinsMayTellThemApart) {
  const Graph graph = test::make_graph(
      std::ranges::find(test::network_cases(), std::string_view("neck"), &test::GraphCase::name)
          ->build);
  EXPECT_EQ(make_plan(graph, {Precision::kFp16, true, {{"*", Precision::kFp16}}}).steps.size(), 10);
}

TEST(Fusion, OnlyTheRowsOfScoresThatAreReadAreComputed) {
  Graph graph = test::make_graph([](Net& n) {
    const ValueId scores = n.apply(kMul, {n.matmul(n.input({2, 9, 4}), n.input({2, 4, 7})), 0.5});
    n.output(n.slice(n.slice(n.add(op::Softmax{2}, {scores}), {1, 3, 1}), {2, 2, 5}));
  });
  hoist_slices(graph);
  ASSERT_EQ(name_of(graph.nodes[1].op), "MatMul");
  EXPECT_EQ(graph.shape(graph.nodes[1].outputs[0]), (Shape{2, 1, 7}));
}

TEST(Fusion, ADistanceHeadNeedsNoCopy) {
  EXPECT_EQ(steps_of("distance_head"),
            "Conv Conv Conv Conv SoftmaxMean Elementwise Conv Conv Elementwise");
}

TEST(Fusion, ASlicingStemIsOneConvolution) {
  EXPECT_EQ(steps_of("focus_stem"), "Conv Elementwise");
}

TEST(Fusion, LinearLayersAreConvolutionsWithTheirEpilogues) {
  EXPECT_EQ(steps_of([](Net& n) {
              const ValueId x = n.apply(kTanh, {n.input({1, 5, 16})});
              const ValueId wide = n.silu(n.linear(x, {n.random({24, 16}), n.random({24})}));
              n.output(n.apply(kAdd, {x, n.linear(wide, {n.random({16, 24}), n.random({16})})}));
            }),
            "Elementwise Conv Conv");
}

TEST(Fusion, ASumOfTwoLayersInDifferentOrdersJoinsOneOfThem) {
  EXPECT_EQ(steps_of([](Net& n) {
              const ValueId x = n.conv(n.input({1, 8, 4, 4}), 8);
              const ValueId mixed = n.linear(n.transpose(n.conv(x, 8, 3, 1, 8), {0, 2, 3, 1}),
                                             {n.random({8, 8}), n.random({8})});
              n.output(n.conv(n.apply(kAdd, {n.transpose(mixed, {0, 3, 1, 2}), x}), 1));
            }),
            "Conv Conv Conv Conv");
}

TEST(Fusion, AConvolutionThatIsReadTwiceKeepsItsResult) {
  const Graph before = test::make_graph([](Net& n) {
    const ValueId x = n.conv(n.input({1, 8, 4, 4}), 8);
    n.output(n.apply(kMul, {x, n.random({8, 1, 1})}));
    n.output(x);
  });
  Graph after = before;
  optimize(after, Precision::kFp16);
  ASSERT_EQ(after.nodes.size(), 2);
  EXPECT_TRUE(std::get<op::Conv>(after.nodes[0].op).epilogue.empty());
  EXPECT_EQ(after.nodes[0].inputs, before.nodes[0].inputs);
}

TEST(Fusion, AScaleForEachColumnIsNotFoldedIntoWeights) {
  Graph graph = test::make_graph([](Net& n) {
    n.output(n.apply(kMul, {n.conv(n.input({1, 8, 8, 8}), 8), n.random({8})}));
  });
  fold_scale_and_shift(graph);
  EXPECT_EQ(graph.nodes.size(), 2);
}

TEST(Fusion, AnEmptyOutputNeedsNoStep) {
  EXPECT_EQ(steps_of([](Net& n) { n.output(n.slice(n.input({2, 3}), {1, 0, 0})); }), "");
}

TEST(Views, AReshapeIsFreeUnlessItSpansAGap) {
  const Placement padded{.layout = {DataType::kFloat16, {1, 6, 4, 5}, {160, 1, 40, 8}}};
  EXPECT_THAT(apply_view(op::Reshape{{2, 3, 20}}, padded)->layout.strides,
              testing::ElementsAre(3, 1, 8));
  EXPECT_FALSE(apply_view(op::Reshape{{24, 5}}, padded));
}

class RealModel : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(, RealModel,
                         testing::Values("yolov8n", "yolov5n_fp16", "yolox_nano", "plate_detector",
                                         "osnet_x0_25", "vittrack", "plate_reader_cct"),
                         [](const auto& model) { return model.param; });

TEST_P(RealModel, ItsPlanGivesTheReferenceResults) {
  const std::string name = fmt::format("models/{}.onnx", GetParam());
  REQUIRE_ASSET(name);
  const Graph graph = load_model(test::asset(name)).graph;
  auto items = test::random_items(graph, 1);
  if (name == "models/yolox_nano.onnx") {  // Pixels up to 255 magnify rounding errors near 0.
    items[0][0] = test::random_tensor(items[0][0].shape(), 1, 0, 255);
  }
  const std::vector<Tensor> expected = reference::run(graph, items[0]);

  for (const auto& [precision, tolerance] :
       {std::pair(Precision::kFp32, 1e-4), std::pair(Precision::kFp16, 2e-2)}) {
    const Plan plan = make_plan(graph, {precision, true});
    const std::vector<Tensor> outputs =
        test::run_in_arena(plan, items, test::StepOrder::kLatestFirst)[0];
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(test::relative_error(outputs[i], expected[i]), tolerance) << to_string(precision);
    }
    std::int64_t unshared_bytes = 0;
    for (const Buffer& buffer : plan.buffers) {
      unshared_bytes += buffer.bytes;
    }
    EXPECT_LT(plan.arena_bytes, unshared_bytes * 2 / 3);
  }
}

}  // namespace
}  // namespace framejet
