#include "engine/autotune/candidates.hpp"

#include "engine/cuda/layers.hpp"
#include "support/environment.hpp"
#include "support/graphs/graph_cases.hpp"

namespace framejet {
namespace {

/// How many tactics are tried for a large layer, and for `small_layers` identical ones.
std::pair<std::size_t, std::size_t> tactic_counts(Tuning tuning, int small_layers) {
  const Graph graph = test::make_graph([&](test::Net& net) {
    ValueId small = net.input({1, 32, 4, 4});
    for (int i = 0; i < small_layers; ++i) {
      small = net.conv(small, 32, 3);
    }
    net.output(small);
    net.output(net.conv(net.input({1, 256, 80, 80}), 256, 3));
  });
  const Plan plan = make_plan(graph, {Precision::kFp16, true});
  const std::vector<Layer> layers = layers_of(plan);
  const Candidates all =
      list_all_candidates(plan, layers, {.tuning = tuning, .batches = {8}}, test::gpu_of(90));
  std::pair<std::size_t, std::size_t> counts;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (holds_any<op::Conv>(layers[i].op)) {
      const bool is_large = layers[i].inputs[0].layout.shape[1] == 256;
      std::size_t& count = is_large ? counts.first : counts.second;
      count = std::max(count, all.tactics[i].size());
    }
  }
  return counts;
}

TEST(Candidates, QuickTuningTriesFewForALayerThatTakesLittleTime) {
  EXPECT_THAT(tactic_counts(Tuning::kQuick, 1), testing::Pair(8, testing::Lt(4)));
}

TEST(Candidates, IdenticalLayersCountTogether) {
  EXPECT_GT(tactic_counts(Tuning::kQuick, 40).second, 4);
}

TEST(Candidates, FullTuningTriesAsManyForEveryLayer) {
  EXPECT_THAT(tactic_counts(Tuning::kFull, 1), testing::Pair(32, 32));
}

}  // namespace
}  // namespace framejet
