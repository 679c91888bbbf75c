#include "models.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

TEST(OnnxScatter, WholeRowsAreGatheredAndOnlyTheirNumbersScattered) {
  // As OSTrack exports it: the token indices are floats, which are expanded and then cast.
  const onnx::File file = body_of(
      {"data", "places", "updates"},
      {make("wide", "Expand", {"places", "shape"}),
       make("positions", "Cast", {"wide"}, {{"to", whole(7)}}),
       make("y", "ScatterElements", {"data", "positions", "updates"}, {{"axis", whole(1)}})},
      {"y"}, {{"shape", int64s({1, 3, 2})}});
  const std::vector inputs{floats({1, 4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}),
                           floats({1, 3, 1}, {1, -1, 1}),
                           floats({1, 3, 2}, {10, 11, 12, 13, 14, 15})};
  const Tensor result = run_model(file, inputs)[0];
  EXPECT_EQ(result.shape(), inputs[0].shape());
  EXPECT_EQ(std::vector(result.values<float>().begin(), result.values<float>().end()),
            (std::vector<float>{1, 2, 14, 15, 5, 6, 12, 13}));

  const Graph graph = import_for(file, inputs);
  std::vector<Shape> scattered;
  for (const Node& node : graph.nodes) {
    if (std::holds_alternative<op::Scatter>(node.op)) {
      scattered.push_back(graph.shape(node.outputs[0]));
    }
  }
  EXPECT_THAT(scattered, testing::ElementsAre(Shape{4}));
}

}  // namespace
}  // namespace framejet::test
