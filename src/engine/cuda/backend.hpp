#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "cuda/memory.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "engine/cuda/overflow_guard.hpp"
#include "engine/cuda/strided_copy.hpp"

namespace framejet {

/// Some items of one caller, which lie on the GPU.
struct GpuWork {
  int items = 0;
  std::vector<TensorView> inputs;   ///< Each has the items' axis before those of its port.
  std::vector<std::byte*> outputs;  ///< Dense.
  /// Recorded where the work may begin. The backend records it again where it ends.
  const cuda::Event* event = nullptr;
};

/// A CudaEngine on a stream of its own, for tensors on the host and on the GPU. Layers that
/// overflow FP16 go to FP32.
class CudaBackend final : public Backend {
 public:
  CudaBackend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options);
  ~CudaBackend() override;

  int capacity() const { return static_cast<int>(capacity_); }

  /// Records the usual batch sizes now, rather than on first use. A recording fails if another
  /// thread waits for the whole GPU meanwhile, as `torch.cuda.synchronize` does, and so does that.
  void capture_ahead();

  std::vector<Item> run(std::span<const Item> items) override;

  /// Queues `works` as one batch, for an engine with dense ports. Any thread may call it. Returns
  /// how many bytes of inputs and outputs are copied, rather than used in place. It waits for
  /// its first batch, to see whether that overflows.
  std::int64_t enqueue(std::span<GpuWork* const> works);
  /// Whether the last batch of `enqueue` is unfinished.
  bool is_busy() const { return !last_batch_.is_done(); }

  StridedCopier& copier() { return copier_; }

 private:
  struct HeldInputs {
    cuda::Event read;
    std::vector<std::shared_ptr<const void>> owners;
  };

  /// Builds it if there is none, as after an overflow.
  CudaEngine& engine();
  std::int64_t launch(std::span<GpuWork* const> works, int batch, bool copies_inputs);
  /// Whether the batch that has just ended must run again, on a new engine.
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
  std::map<int, cuda::CudaGraph> cuda_graphs_;  ///< By batch size, as are the next.
  std::map<int, std::unique_ptr<MovableRun>> movable_runs_;
  StridedCopier copier_;
  cuda::Event last_batch_;
  std::deque<HeldInputs> held_;
  bool has_awaited_batch_ = false;  ///< Of `enqueue`.
  bool has_unawaited_batches_ = false;
};

}  // namespace framejet
