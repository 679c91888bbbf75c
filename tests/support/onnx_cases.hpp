#pragma once

// ONNX's own tests of single operators, for any backend to run.

#include <functional>
#include <string>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet::test {

struct OnnxCase {
  Graph graph;
  std::vector<Tensor> inputs;    ///< In the order of the graph's.
  std::vector<Tensor> expected;  ///< With the outputs' declared types.
  /// Whether its operator takes other kernels where its further inputs are constant, as in a model.
  bool lowers_constants_differently = false;
};

/// The cases' folders, in order: those in the folders that `$FRAMEJET_ONNX_CASES` joins with ':',
/// else Debian's libonnx-testdata and what scripts/setup has made. Empty if there are none.
/// An "expanded" case spells its operator with dozens of others, and takes as much longer.
std::vector<std::string> onnx_case_folders(bool with_expanded = true);

enum class FedInputs { kAll, kFirst };

/// An input that is not fed, or that the importer takes only as a constant, such as a shape, is
/// made one. Throws the importer's ModelError for a case that it refuses.
OnnxCase load_onnx_case(const std::string& folder, FedInputs fed_inputs = FedInputs::kAll);

struct OnnxTally {
  int passed = 0;
  int refused = 0;
  int failed = 0;
  int set_aside = 0;  ///< The few that ONNX has withdrawn, or that need float64.
};

/// Gives each case that imports to `run`, which returns all of the graph's outputs, counts too. A
/// case fails the current test if it throws, if it is not within `tolerance` as is_close_to means
/// it, or if it is refused though we list its operators and types. Prints the tally.
OnnxTally run_onnx_cases(const std::vector<std::string>& folders,
                         const std::function<std::vector<Tensor>(const OnnxCase&)>& run,
                         double tolerance = 2e-4);

}  // namespace framejet::test
