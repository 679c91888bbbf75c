#pragma once

// ONNX's own tests of single operators, for any backend to run.

#include <functional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace framejet::test {

struct OnnxCase {
  Graph graph;
  std::vector<Tensor> inputs;    ///< In the order of the graph's.
  std::vector<Tensor> expected;  ///< With the outputs' declared types.
};

/// The cases' folders, in order: those in `$FRAMEJET_ONNX_CASES`, else those of Debian's
/// libonnx-testdata. Empty if there are none.
/// An "expanded" case spells its operator with dozens of others, and takes as much longer.
std::vector<std::string> onnx_case_folders(bool with_expanded = true);

/// An input that the importer takes only as a constant, such as a shape, is made one. Throws the
/// importer's ModelError for a case that it refuses.
OnnxCase load_onnx_case(const std::string& folder);

struct OnnxTally {
  int passed = 0;
  int refused = 0;
  int failed = 0;
};

/// Gives each case that imports to `run`. One that throws, or whose outputs are not within
/// `tolerance` as is_close_to means it, fails the current test. Prints the tally.
OnnxTally run_onnx_cases(const std::vector<std::string>& folders,
                         const std::function<std::vector<Tensor>(const OnnxCase&)>& run,
                         double tolerance = 2e-4);

}  // namespace framejet::test
