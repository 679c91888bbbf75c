#include "support/onnx_cases.hpp"

#include <algorithm>

#include "compiler/ir/reference.hpp"
#include "compiler/onnx/export.hpp"
#include "compiler/onnx/import.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

/// Guards against a change that passes by refusing everything.
constexpr int kFewestPassed = 750;

TEST(OnnxCases, PassOnTheReferenceOrAreRefused) {
  FRAMEJET_REQUIRE(!onnx_case_folders().empty(), "libonnx-testdata is not installed");
  const OnnxTally tally = run_onnx_cases(onnx_case_folders(), [](const OnnxCase& known) {
    return reference::run(known.graph, known.inputs);
  });
  EXPECT_GE(tally.passed, kFewestPassed);
}

TEST(OnnxCases, PassAfterExportAndImport) {
  FRAMEJET_REQUIRE(!onnx_case_folders().empty(), "libonnx-testdata is not installed");
  run_onnx_cases(onnx_case_folders(), [](const OnnxCase& known) {
    if (!std::ranges::all_of(known.graph.nodes, onnx::can_export, &Node::op)) {
      return reference::run(known.graph, known.inputs);
    }
    const onnx::File file = onnx::parse_file(onnx::serialize(onnx::export_graph(known.graph)));
    std::vector<Shape> shapes;
    for (const Tensor& input : known.inputs) {
      shapes.push_back(input.shape());
    }
    return reference::run(onnx::import_graph(file, shapes), known.inputs);
  });
}

}  // namespace
}  // namespace framejet::test
