#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "framejet/engine_options.hpp"
#include "framejet/tensor.hpp"

namespace framejet {

class Network;

struct TensorInfo {
  std::string name;
  TensorType type;
};

using NamedTensors = std::map<std::string, Tensor>;

/// A model, compiled for a device: raw tensors in, raw tensors out.
class Engine {
 public:
  /// `model` is ONNX or an engine file, as a path or `hf://owner/repo/file`.
  explicit Engine(const std::string& model, const EngineOptions& options = {});
  /// Takes the extents that the model leaves open from `examples` of its inputs.
  Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples);
  explicit Engine(const Network& network, const EngineOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  /// Those of one item; within a range of shapes, at the examples' size or else the usual one.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// Never `auto`.
  Device device() const;

  /// Returns the outputs in the model's order. The inputs may stack several items along their first
  /// axis; each then gives what it would alone, and the outputs are stacked in the same way. A
  /// new size within a range is built first. Any thread may call it. Throws a ModelError that says
  /// what was expected of a wrong input.
  std::vector<Tensor> run(const NamedTensors& inputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
