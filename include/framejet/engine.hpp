#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framejet/engine_options.hpp"
#include "framejet/gpu_tensor.hpp"
#include "framejet/tensor.hpp"
#include "framejet/tensor_view.hpp"

namespace framejet {

class Network;

struct TensorInfo {
  std::string name;
  TensorType type;
};

using NamedTensors = std::map<std::string, Tensor>;
using NamedViews = std::map<std::string, TensorView>;

/// Lets concurrent callers of an Engine share batches, of up to its `batch()` items. Each gets
/// exactly what it would alone. A call waits only for as many others as have been seen at once.
struct Batching {
  std::chrono::microseconds max_wait{2000};  ///< The longest that a call waits for others.
  int callers = 1;                           ///< Waits for this many even before it has seen them.
};

/// What an Engine has done so far.
struct EngineCounts {
  std::int64_t batches = 0;
  std::int64_t items = 0;
  /// Of the inputs and outputs of `run_on_gpu`, where the network could not use them in place.
  std::int64_t copied_bytes = 0;
};

/// Called on the caller's thread while that waits for others, and between its batches. What it
/// throws ends that call alone.
using Interrupt = std::function<void()>;

/// Returns GPU memory for a dense array of each type, for use on the stream of the model's first
/// input. It is called once, on the caller's thread.
using AllocateOutputs = std::function<std::vector<void*>(std::span<const TensorType>)>;

/// A model, compiled for a device: raw tensors in, raw tensors out.
class Engine {
 public:
  /// `model` is ONNX or an engine file, as a path or `hf://owner/repo/file`.
  explicit Engine(const std::string& model, const EngineOptions& options = {});
  /// Takes the extents that the model leaves open from `examples` of its inputs.
  Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples);
  Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples,
         const std::optional<Batching>& batching);
  explicit Engine(const Network& network, const EngineOptions& options = {});
  Engine(const Network& network, const EngineOptions& options,
         const std::optional<Batching>& batching);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  /// Those of one item; within a range of shapes, at the examples' size or else the usual one.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// Never `auto`.
  Device device() const;
  /// The most items in one batch.
  int batch() const;
  EngineCounts counts() const;

  /// Within a range of shapes, a size is built on first use, or by `build_for` ahead of it. Both
  /// throw a ModelError for shapes outside the range.
  bool is_built_for(const InputShapes& shapes) const;
  void build_for(const InputShapes& shapes);

  /// Returns the outputs in the model's order. The inputs may stack several items along their first
  /// axis; each then gives what it would alone, and the outputs are stacked in the same way. A
  /// new size within a range is built first. Any thread may call it. Throws a ModelError that says
  /// what was expected of a wrong input.
  std::vector<Tensor> run(const NamedTensors& inputs);
  /// The same, for views of host memory.
  std::vector<Tensor> run_on_host(const NamedViews& inputs, const Interrupt& interrupt = {});

  /// The same, for views on the engine's GPU. It only queues the work, as a kernel's launch does,
  /// and the outputs belong to the stream of the model's first input. The host waits only for the
  /// size of an output that depends on the data.
  std::vector<GpuTensor> run_on_gpu(const NamedViews& inputs, const Interrupt& interrupt = {});
  /// The same, but the outputs go into the caller's memory, which must not overlap the inputs.
  void run_into(const NamedViews& inputs, const AllocateOutputs& allocate,
                const Interrupt& interrupt = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
