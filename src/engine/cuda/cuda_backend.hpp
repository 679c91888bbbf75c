#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "cuda/memory.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/overflow_guard.hpp"
#include "engine/cuda/strided_copy.hpp"

namespace framejet {

/// One caller's share of a batch, in GPU memory.
struct GpuWork {
  int items = 0;
  std::vector<TensorView> inputs;   ///< Each has a leading axis of items.
  std::vector<std::byte*> outputs;  ///< Dense.
  /// The caller records this event when the inputs are ready, and the backend when the outputs are.
  const cuda::Event* event = nullptr;
};

/// Runs a CudaEngine on its own stream, for tensors on the host or the GPU. After an FP16 overflow,
/// it rebuilds the engine with those layers in FP32.
class CudaBackend final : public Backend {
 public:
  CudaBackend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options);
  ~CudaBackend() override;

  int capacity() const { return static_cast<int>(capacity_); }

  /// Captures the CUDA graphs of the usual batch sizes now, not on first use. If another thread
  /// synchronises the device during a capture, as `torch.cuda.synchronize` does, both fail.
  void capture_ahead();

  std::vector<Item> run(std::span<const Item> items) override;

  /// Queues `works` as one batch, for an engine with dense ports. Thread-safe. Returns how many
  /// bytes of inputs and outputs were copied rather than used in place. Only the first batch is
  /// waited for, to check it for overflow.
  std::int64_t enqueue(std::span<GpuWork* const> works);
  bool is_busy() const { return !last_batch_.is_done(); }

  StridedCopier& copier() { return copier_; }

 private:
  struct HeldInputs {
    cuda::Event read;
    std::vector<std::shared_ptr<const void>> owners;
  };

  /// Builds the engine if there is none, as after an overflow.
  CudaEngine& engine();
  std::int64_t launch(std::span<GpuWork* const> works, int batch, bool copies_inputs);
  /// Returns whether the finished batch overflowed, and must run again on a new engine.
  bool widen_after(int batch);
  void widen_after_unawaited_batches();
  void drop_engine();
  void write_inputs(std::span<const Item> items);
  void read_outputs(std::span<Item> results);
  const cuda::CudaGraph& cuda_graph_for(int batch);
  MovableRun& movable_run_for(int batch);
  void hold_inputs(std::span<GpuWork* const> works);

  OverflowGuard guard_;
  std::unique_ptr<CudaEngine> engine_;
  std::size_t capacity_;
  std::mutex mutex_;
  cuda::Stream stream_;
  cuda::PinnedBuffer staging_;
  std::map<int, cuda::CudaGraph> cuda_graphs_;  ///< By batch size.
  std::map<int, std::unique_ptr<MovableRun>> movable_runs_;
  StridedCopier copier_;
  cuda::Event last_batch_;
  std::deque<HeldInputs> held_;
  bool has_awaited_batch_ = false;  ///< Whether `enqueue` has waited for its first batch.
  bool has_unawaited_batches_ = false;
};

}  // namespace framejet
