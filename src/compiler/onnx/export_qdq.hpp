#pragma once

#include <map>
#include <vector>

#include "compiler/onnx/export.hpp"
#include "compiler/onnx/writer.hpp"

namespace framejet::onnx {

/// Writes what lies on INT8 grids so that a runtime can tell. It keeps references to its arguments.
class QdqWriter {
 public:
  QdqWriter(Writer& writer, const Graph& graph, QuantFormat format);

  /// The node's result, if it only quantises `input` and is to be written as a pair.
  std::optional<Name> write_pair(const Node& node, const Name& input);

  /// Runtimes take a layer for INT8 if both its input and its weights come from a DequantizeLinear.
  /// This gives `inputs`, the names of the node's, that form where they lie on grids.
  void mark_operands(const Node& node, std::vector<Name>& inputs);

 private:
  Name pair_of(Name x, float scale);

  Writer& writer_;
  const Graph& graph_;
  QuantFormat format_;
  std::vector<float> scales_;         ///< By value.
  std::vector<bool> is_pair_;         ///< By value.
  std::map<float, int> zero_points_;  ///< By step, so that the parts of a concat share theirs.
};

}  // namespace framejet::onnx
