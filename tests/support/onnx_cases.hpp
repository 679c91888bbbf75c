#pragma once

// ONNX's own node test cases, for any backend to run.

#include <functional>
#include <string>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet::test {

struct OnnxCase {
  Graph graph;
  std::vector<Tensor> inputs;    ///< In the order of the graph's inputs.
  std::vector<Tensor> expected;  ///< With the outputs' declared types.
  /// Whether the operator uses other kernels if its later inputs are constant, as in real models.
  bool lowers_constants_differently = false;
};

/// The cases' folders, sorted. They come from the ':'-separated `$FRAMEJET_ONNX_CASES`, or else
/// from Debian's libonnx-testdata and scripts/setup; there may be none. An "expanded" case builds
/// its operator from dozens of others, and is that much slower.
std::vector<std::string> onnx_case_folders(bool with_expanded = true);

enum class FedInputs { kAll, kFirst };

/// Inputs that are not fed, or that must be constant (such as a shape), become constants. Throws
/// the importer's ModelError if it rejects the case.
OnnxCase load_onnx_case(const std::string& folder, FedInputs fed_inputs = FedInputs::kAll);

struct OnnxTally {
  int passed = 0;
  int refused = 0;
  int failed = 0;
  int set_aside = 0;  ///< Skipped: withdrawn by ONNX, or in need of float64.
};

/// Passes each importable case to `run`, which returns all outputs, including the hidden counts. A
/// case fails the test if it throws, exceeds `tolerance` (see is_close_to), or is rejected although
/// its operators and types are listed as supported. Prints the tally.
OnnxTally run_onnx_cases(const std::vector<std::string>& folders,
                         const std::function<std::vector<Tensor>(const OnnxCase&)>& run,
                         double tolerance = 2e-4);

}  // namespace framejet::test
