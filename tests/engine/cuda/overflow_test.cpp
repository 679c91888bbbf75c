#include <cmath>

#include "compiler/ir/reference.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "support/environment.hpp"
#include "support/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet {
namespace {

class GpuOverflow : public testing::TestWithParam<test::GraphCase> {
 protected:
  void SetUp() override { REQUIRE_GPU(); }

  /// The overflowing item comes after a clean batch, and shares its batch with a clean item.
  static void expect_fp32_results(const CudaOptions& options) {
    const Graph graph = test::make_graph(GetParam().build);
    const Item large = test::random_items(graph, 1)[0];
    const Item zeros{Tensor(large[0].type())};
    const std::vector items{zeros, zeros, zeros, large, large};
    const std::vector<Item> results = make_cuda_backend(test::gpu(), graph, options)->run(items);
    for (const int item : {2, 3, 4}) {
      EXPECT_LT(test::relative_error(results[item][0], reference::run(graph, items[item])[0]),
                5e-3);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, GpuOverflow, testing::ValuesIn(test::overflow_cases()),
                         testing::PrintToStringParamName());

TEST_P(GpuOverflow, GivesTheResultsOfFp32) {
  expect_fp32_results({.tuning = Tuning::kOff, .batches = {1, 2}});
}

TEST_P(GpuOverflow, GivesThemOnTunedAndFusedKernels) {
  expect_fp32_results({.batches = {2}, .native_ports = true});
}

TEST_P(GpuOverflow, GivesThemWithLibraries) {
  expect_fp32_results({.tuning = Tuning::kOff,
                       .batches = {2},
                       .libraries = {KernelLibrary::kCublasLt, KernelLibrary::kCudnn},
                       .library_percent = 100'000});
}

TEST(GpuNanInput, StaysInItsItemAndChangesNoOther) {
  REQUIRE_GPU();
  const Graph graph = test::make_graph([](test::Net& n) {
    n.output(n.conv(n.silu(n.conv(n.input({1, 16, 3, 3}), 16)), 16));
  });
  const auto backend =
      make_cuda_backend(test::gpu(), graph, {.tuning = Tuning::kOff, .batches = {2}});
  std::vector<Item> items = test::random_items(graph, 2);
  const Tensor before = backend->run(items)[1][0];
  items[0][0].values<float>()[0] = NAN;
  const std::vector<Item> after = backend->run(items);
  EXPECT_TRUE(std::isnan(after[0][0].values<float>()[0]));
  EXPECT_THAT(after[1][0], test::is_close_to(before, 0));
}

}  // namespace
}  // namespace framejet
