#pragma once

#include <array>
#include <exception>
#include <functional>
#include <mutex>

#include "cuda/memory.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "inference/gpu_clock.hpp"
#include "inference/stage_model.hpp"

namespace framejet {

/// A batch has overflowed FP16, so its results are void.
struct HalfOverflow : std::exception {
  explicit HalfOverflow(const CudaEngine& reporter) : engine(&reporter) {}

  const CudaEngine* engine;
};

/// A network with a step before it and one after, on a stream of its own. The three replay as one
/// recording, of which there is one for each slot and batch size.
///
/// What the host touches while a batch is in flight belongs to its slot. Device memory can be
/// shared by all slots, since the one stream orders them.
class CudaRunner {
 public:
  /// One batch runs while the next waits behind it on the stream. More would only add delay.
  static constexpr int kSlots = 2;

  /// Queues work on `batch` items, which may be more than there are questions. It must neither
  /// allocate nor wait.
  using Phase = std::function<void(cuda::Stream& stream, int slot, int batch)>;

  /// `options` must ask for native ports.
  CudaRunner(const ModelPlacement& placement, Graph graph, const CudaOptions& options);

  const CudaEngine& engine() const { return engine_; }
  int max_batch() const { return engine_.batches().back(); }
  /// How many items run for so many questions: the smallest batch size that holds them.
  int batch_for(std::size_t requests) const { return engine_.batches()[bucket_for(requests)]; }

  /// Gives every item the same value for this input, for good.
  void fix_input(int input, const Tensor& value);
  /// Call it once, before `run`.
  void capture(const Phase& sample, const Phase& postprocess, const ScoreGate* gate = nullptr);

  /// Waits for the questions' pixels, replays the smallest recording that holds them, and blocks
  /// until it is done. It fills in the times and their bytes, and leaves the answers to the caller.
  /// Throws HalfOverflow.
  BatchResult run(int slot, std::span<const InferenceRequest> requests);

 private:
  struct Slot {
    cuda::PinnedBuffer timestamps;
    // Either marks the end: the first for a thread that sleeps, the second for one that spins.
    cuda::Event done;
    cuda::Event done_soon;
    double last_seconds = 0;
    std::vector<cuda::CudaGraph> cuda_graphs;  ///< One for each of the engine's batch sizes.
  };

  std::size_t bucket_for(std::size_t requests) const;

  bool is_background_;
  CudaEngine engine_;
  GpuClock clock_;
  cuda::Stream stream_;
  std::mutex stream_mutex_;
  std::array<Slot, kSlots> slots_;
};

}  // namespace framejet
