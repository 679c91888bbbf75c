#pragma once

#include <span>

#include "cuda/memory.hpp"
#include "engine/cuda/cuda_engine.hpp"

namespace framejet {

/// Keeps what is needed to build an engine again, with FP32 for the layers that overflow FP16.
class OverflowGuard {
 public:
  OverflowGuard(std::shared_ptr<cuda::Gpu> gpu, Graph graph, CudaOptions options);

  /// An engine that is built from these three reports its overflows here.
  const std::shared_ptr<cuda::Gpu>& gpu() const { return gpu_; }
  const Graph& graph() const { return graph_; }
  const CudaOptions& options() const { return options_; }

  /// Forgets the reports so far. No batch may be running.
  void clear();

  /// Chooses the layers to widen from the items that were reported since `clear`, whose inputs must
  /// still lie in `engine`. Returns false if there is nothing to widen, because those inputs were
  /// not finite as the caller gave them. Otherwise the engine must be built again.
  bool widen(const CudaEngine& engine, int items);
  /// For an overflow whose inputs are gone.
  void widen_all(const CudaEngine& engine);

 private:
  std::vector<Tensor> read_inputs(const CudaEngine& engine, int item) const;
  void keep_batches_of(const CudaEngine& engine);

  std::shared_ptr<cuda::Gpu> gpu_;
  Graph graph_;
  CudaOptions options_;
  cuda::PinnedBuffer flags_;
  int widenings_ = 0;
};

}  // namespace framejet
