#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/plan/widening.hpp"
#include "cuda/stream.hpp"
#include "engine/backend.hpp"

namespace framejet {

class MovableRun;
struct Model;
struct Plan;
struct PlanOptions;
struct Prebuilt;
struct ScoreGate;

struct CudaOptions {
  Precision precision = Precision::kFp16;
  Tuning tuning = Tuning::kQuick;
  /// The batch sizes to choose kernels for, in rising order. The last is the largest that can run.
  std::vector<int> batches{1};
  /// Lets the engine say how it wants a picture laid out, so that a sampler can write it ready for
  /// the first layer, and keeps float outputs in float32. Otherwise inputs and outputs are dense,
  /// with their declared types.
  bool native_ports = false;
  /// Lets kernels start early and branches run side by side. Results do not depend on it.
  bool overlap = true;
  std::vector<LayerPrecision> layer_precisions;
  /// For the arena and the weights. Past it, the engine throws a ModelError; or, if it
  /// `may_shrink`, gives up its largest batches.
  std::optional<std::int64_t> max_memory_bytes;
  bool may_shrink = false;
  /// Runs every batch on the largest one's kernels, so that no item's rounding depends on its size.
  bool same_kernels = false;
  std::vector<KernelLibrary> libraries;  ///< Those that may take a layer from our kernels.
  /// The most of our kernel's time that a library may take to win. Timed alone, ours gets no credit
  /// for starting beside its neighbours, or for finding its input in the cache.
  int library_percent = 93;
  std::shared_ptr<const Prebuilt> prebuilt;  ///< An engine file's kernels and tuning.
  Widening widening;
  /// Null, or pinned memory with a byte for each item, in which the engine reports overflows.
  std::byte* overflow_flags = nullptr;
  std::string model_name = "the model";
};

/// For a model from open_model, with dense ports. `wanted_batch` serves if its options have no
/// batch, as far as an engine file's kernels reach.
CudaOptions cuda_options(const Model& model, int wanted_batch);
PlanOptions plan_options(const CudaOptions& options);

/// The plan that an engine runs. It differs from that of plan_options only where INT8 layers have
/// measured slower than they would be in FP16.
Plan tuned_plan(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options);

/// Where an input or output lies in the engine's device memory, for as long as the engine lives.
struct Binding {
  std::string name;
  /// An output is always dense. A native input may have any strides, float16 for float32, and room
  /// for further channels after each pixel's own: those hold zeros, and must keep them.
  Layout layout;
  std::byte* data = nullptr;

  std::size_t item_bytes() const { return layout.item_stride * size_bytes(layout.element); }
};

struct LayerTime {
  std::string name;
  std::string tactic;
  double ms = 0;
};

/// A graph compiled for one GPU. It has one arena, so its runs must be ordered: use one stream.
class CudaEngine {
 public:
  CudaEngine(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options);
  ~CudaEngine();

  std::span<const Binding> inputs() const;
  std::span<const Binding> outputs() const;
  /// Those of the options, less any that did not fit in memory.
  const std::vector<int>& batches() const;

  /// Queues the network for the first `batch` items of the bindings. It neither allocates nor
  /// waits, so it can be recorded. One thread at a time may call it.
  void enqueue(cuda::Stream& stream, int batch, const ScoreGate* gate = nullptr);
  /// With native ports, a detector's one output may have an axis of rows that `enqueue` can gate:
  /// it then fills in only the rows that pass, which saves most of its last steps' work.
  std::optional<int> gated_axis() const;

  /// Whether an overflow flag of the options is set for one of the first `items`.
  bool has_overflowed(int items) const;

  /// The same work as `enqueue`, for ports that may lie elsewhere. It is recorded on `stream`.
  std::unique_ptr<MovableRun> capture_movable(cuda::Stream& stream, int batch);

  /// For looking between layers: one step of the plan, for one item, on the plan's offsets in the
  /// arena.
  void enqueue_step(cuda::Stream& stream, int step);
  std::byte* arena() const;

  /// Times each layer alone. It overwrites the bindings.
  std::vector<LayerTime> profile(int batch);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// 1, 2, 4... and `largest`.
std::vector<int> batch_buckets(int largest);

/// A CudaEngine with the copies to and from the host.
std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                           const CudaOptions& options);

}  // namespace framejet
