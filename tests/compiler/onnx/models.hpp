#pragma once

// Small ONNX models, written out node by node.

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/reference.hpp"
#include "compiler/onnx/import.hpp"

namespace framejet::test {

using Tensors = std::map<std::string, Tensor>;

inline Tensor int64s(const onnx::Integers& values) {
  return Tensor::of({std::ssize(values)}, values);
}
inline Tensor one_int64(std::int64_t value) { return int64s({value}).reshaped({}); }
inline Tensor floats(const Shape& shape, const std::vector<float>& values) {
  return Tensor::of(shape, values);
}
inline onnx::Attribute whole(std::int64_t value) { return value; }

/// A node that is named after its output.
inline onnx::FileNode make(const std::string& output, std::string type, onnx::Texts inputs,
                           onnx::Attributes attributes = {}) {
  return {output, std::move(type), std::move(inputs), {output}, std::move(attributes)};
}

inline onnx::File body_of(const onnx::Texts& inputs, std::vector<onnx::FileNode> nodes,
                          const onnx::Texts& outputs, const Tensors& constants = {}) {
  onnx::File file{18, {}, {}, std::move(nodes), {constants.begin(), constants.end()}};
  for (const std::string& name : inputs) {
    file.inputs.push_back({name});
  }
  for (const std::string& name : outputs) {
    file.outputs.push_back({name});
  }
  return file;
}

inline onnx::Subgraph subgraph(onnx::File body) {
  return std::make_shared<onnx::File>(std::move(body));
}

/// Serialises and parses the file before importing it.
inline Graph import_for(onnx::File file, const std::vector<Tensor>& inputs) {
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    file.inputs[i].element = inputs[i].element();
    shapes.push_back(inputs[i].shape());
  }
  return onnx::import_graph(onnx::parse_file(onnx::serialize(file)), shapes);
}

inline std::vector<Tensor> run_model(const onnx::File& file, const std::vector<Tensor>& inputs) {
  const Graph graph = import_for(file, inputs);
  return visible_outputs(graph.outputs, reference::run(graph, inputs));
}

}  // namespace framejet::test
