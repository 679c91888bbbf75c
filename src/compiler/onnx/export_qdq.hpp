#pragma once

#include <map>
#include <vector>

#include "compiler/onnx/export.hpp"
#include "compiler/onnx/writer.hpp"

namespace framejet::onnx {

/// Writes a graph's quantisation as Q/DQ nodes. The writer and the graph must outlive it.
class QdqWriter {
 public:
  QdqWriter(Writer& writer, const Graph& graph, QuantFormat format);

  /// Writes a node that only quantises `input` as a Q/DQ pair. Returns nothing for other nodes.
  std::optional<Name> write_pair(const Node& node, const Name& input);

  /// Runtimes run a layer in INT8 if both its input and its weights come from a DequantizeLinear.
  /// For a quantised layer, this replaces the names in `inputs` with tensors of that form.
  void mark_operands(const Node& node, std::vector<Name>& inputs);

 private:
  Name pair_of(Name x, float scale);

  Writer& writer_;
  const Graph& graph_;
  QuantFormat format_;
  std::vector<float> scales_;         ///< Indexed by ValueId.
  std::vector<bool> is_pair_;         ///< Whether write_pair wrote each value.
  std::map<float, int> zero_points_;  ///< Keyed by scale, so a Concat's inputs share one.
};

}  // namespace framejet::onnx
