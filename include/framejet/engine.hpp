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

/// Dynamic batching: concurrent callers of an Engine share batches of up to `batch()` items. Each
/// caller gets exactly the result that it would get alone. A batch starts before `max_wait` once it
/// has as many callers as have been seen at once, so a lone caller does not wait.
struct Batching {
  std::chrono::microseconds max_wait{2000};  ///< The longest that a call waits for others.
  int callers = 1;                           ///< Concurrent callers to expect from the start.
};

/// What an Engine has done so far.
struct EngineCounts {
  std::int64_t batches = 0;
  std::int64_t items = 0;
  /// The bytes that `run_on_gpu` copied because an input or output could not be used in place.
  std::int64_t copied_bytes = 0;
};

/// A callback that can cancel a call by throwing. It runs on the caller's thread, while the call
/// waits for other callers and between its batches. Other callers are not affected.
using Interrupt = std::function<void()>;

/// Returns GPU memory for a dense array of each type, for use on the stream of the model's first
/// input. It is called once, on the caller's thread.
using AllocateOutputs = std::function<std::vector<void*>(std::span<const TensorType>)>;

/// A model, compiled for a device: raw tensors in, raw tensors out.
class Engine {
 public:
  /// `model` is ONNX or an engine file, as a path or `hf://owner/repo/file`.
  explicit Engine(const std::string& model, const EngineOptions& options = {});
  /// Takes the sizes of the model's dynamic axes from `examples` of its inputs.
  Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples);
  Engine(const std::string& model, const EngineOptions& options, const NamedTensors& examples,
         const std::optional<Batching>& batching);
  explicit Engine(const Network& network, const EngineOptions& options = {});
  Engine(const Network& network, const EngineOptions& options,
         const std::optional<Batching>& batching);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  /// The inputs of one batch item. A dynamic input has its example's shape, or else its usual one.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The device in use, which is never `auto`.
  Device device() const;
  /// The maximum batch size.
  int batch() const;
  EngineCounts counts() const;

  /// With a range of shapes, each input size is compiled on first use, or earlier by `build_for`.
  /// Both functions throw a ModelError for shapes outside the range.
  bool is_built_for(const InputShapes& shapes) const;
  void build_for(const InputShapes& shapes);

  /// Returns the outputs in the model's order. The inputs may stack several items along their first
  /// axis; each item gives what it would alone, and the outputs are stacked in the same way. A new
  /// size within a range is compiled first. This is thread-safe. A wrong input throws a ModelError
  /// that says what was expected.
  std::vector<Tensor> run(const NamedTensors& inputs);
  /// Like `run`, for views of host memory.
  std::vector<Tensor> run_on_host(const NamedViews& inputs, const Interrupt& interrupt = {});

  /// Like `run`, for views on the engine's GPU. It is asynchronous, like a kernel launch, and the
  /// outputs are ordered on the stream of the model's first input. The host waits only when an
  /// output's size depends on the data.
  std::vector<GpuTensor> run_on_gpu(const NamedViews& inputs, const Interrupt& interrupt = {});
  /// Like `run_on_gpu`, but writes into the caller's memory, which must not overlap the inputs.
  void run_into(const NamedViews& inputs, const AllocateOutputs& allocate,
                const Interrupt& interrupt = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace framejet
