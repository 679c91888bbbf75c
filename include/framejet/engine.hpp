#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "framejet/engine_options.hpp"
#include "framejet/tensor.hpp"

namespace framejet {

struct TensorInfo {
  std::string name;
  TensorType type;
};

using NamedTensors = std::map<std::string, Tensor>;

/// A model, compiled for a device: raw tensors in, raw tensors out.
class Engine {
 public:
  /// `model` is a path or `hf://owner/repo/file`.
  explicit Engine(const std::string& model, const EngineOptions& options = {});
  /// Takes the extents that the model leaves open from `examples` of its inputs.
  Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// Never `auto`.
  Device device() const;

  /// Returns the outputs in the model's order. The inputs may stack several items along their first
  /// axis; each then gives what it would alone, and the outputs are stacked in the same way. Any
  /// thread may call it. Throws a ModelError that says what was expected of a wrong input.
  std::vector<Tensor> run(const NamedTensors& inputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
