#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "engine/backend.hpp"
#include "engine/call_queue.hpp"
#include "framejet/engine.hpp"

namespace framejet {

class CudaBackend;
class OutputPool;
struct GpuWork;
struct Model;

/// State that all SizedEngines of one Engine share. It outlives them.
struct EngineContext {
  Device device;
  std::shared_ptr<cuda::Gpu> gpu;
  std::shared_ptr<OutputPool> pool;
  std::optional<Batching> batching;
  std::atomic<std::int64_t> batches = 0;
  std::atomic<std::int64_t> items = 0;
  std::atomic<std::int64_t> copied_bytes = 0;
};

/// A call's outputs belong to its first input's stream. `inputs` must already be validated.
inline CudaStream output_stream(std::span<const TensorInfo> ports, const NamedViews& inputs) {
  return ports.empty() ? nullptr : inputs.at(ports[0].name).stream;
}

/// A model compiled for one set of input shapes, with its queues of calls. Thread-safe. Its errors
/// omit the model's name.
class SizedEngine {
 public:
  /// The batch size comes from the options, or else from the input shapes `fed`.
  SizedEngine(EngineContext& context, Model model, const InputShapes& fed);
  ~SizedEngine();

  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  int capacity() const { return capacity_; }

  std::vector<Tensor> run(const NamedTensors& inputs, const Interrupt& interrupt);
  /// The views must be on the engine's GPU.
  void run_on_gpu(const NamedViews& inputs, const AllocateOutputs& allocate,
                  const Interrupt& interrupt);

 private:
  struct HostWork {
    std::span<const Item> items;
    std::span<Item> results;
  };

  void run_host_batch(std::span<HostWork* const> works);
  void run_gpu_batch(std::span<GpuWork* const> works);
  /// `outputs` has room for each output at its largest, and for those that hold valid lengths.
  void enqueue(const NamedViews& inputs, std::int64_t items, std::span<void* const> outputs,
               const Interrupt& interrupt);
  /// Copies the valid part of each `whole` output, for sizes that depend on the data.
  void trim(std::span<const GpuTensor> whole, std::int64_t items, const AllocateOutputs& allocate);

  EngineContext& context_;
  std::vector<Port> output_ports_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::vector<TensorInfo> outputs_and_counts_;
  std::unique_ptr<Backend> backend_;
  CudaBackend* cuda_ = nullptr;  ///< `backend_`, if it runs on a GPU.
  int capacity_ = 1;
  std::optional<CallQueue<HostWork>> host_queue_;
  std::optional<CallQueue<GpuWork>> gpu_queue_;
};

}  // namespace framejet
