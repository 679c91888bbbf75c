#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/plan/widening.hpp"
#include "cuda/source.hpp"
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
  Tuning tuning = Tuning::kQuick;  ///< Never kAuto, which is kOff with `reuses_tuning`.
  /// The batch sizes to tune for, in rising order. The last is the largest that can run.
  std::vector<int> batches{1};
  /// Lets the engine choose an image input's layout, so that the sampler can write it ready for the
  /// first layer, and keeps float outputs in float32. Otherwise inputs and outputs are dense, with
  /// their declared types.
  bool native_ports = false;
  /// Lets kernels start early and branches run side by side. Results do not depend on it.
  bool overlap = true;
  std::vector<LayerPrecision> layer_precisions;
  /// Limits the arena plus the weights. Beyond it, the engine drops its largest batch sizes if
  /// `may_shrink`, and otherwise throws ModelError.
  std::optional<std::int64_t> max_memory_bytes;
  bool may_shrink = false;
  /// Runs every batch on the largest batch's kernels, so that batch size cannot affect rounding.
  bool same_kernels = false;
  std::vector<KernelLibrary> libraries;  ///< Libraries that may replace our kernels.
  /// Offers a tuned network to all the libraries, on a GPU with matrix instructions that we lack.
  bool picks_libraries = false;
  /// A library wins only at this percentage of our kernel's time or less. Timed alone, our kernel
  /// gets no credit for overlapping its neighbours, or for finding its input in the cache.
  int library_percent = 93;
  std::shared_ptr<const Prebuilt> prebuilt;  ///< An engine file's kernels and tuning.
  Widening widening;
  /// Null, or pinned memory with a byte for each item, in which the engine reports overflows.
  std::byte* overflow_flags = nullptr;
  std::string model_name = "the model";
  /// Prefers any cached tuning that covers `batches` to what `tuning` says.
  bool reuses_tuning = false;
  std::optional<int> job_items;  ///< As in TacticQuery. It applies only without tuning.
  /// As in PlanOptions. It stays when `batches` changes, so that the plan does too.
  bool is_for_one_item = false;
  bool is_traced = false;  ///< Keeps a kernel for each step, fused or not, for `enqueue_step`.
  /// The caller's own kernels, which compile beside the network's and are kept in the CodeCache.
  std::vector<cuda::Source> further_kernels;
};

/// Options with dense ports, for a model from open_model. `wanted_batch` applies if the model's
/// options give no batch, capped at an engine file's largest.
CudaOptions cuda_options(const Model& model, int wanted_batch);
PlanOptions plan_options(const CudaOptions& options);

/// Drops the largest of `options.batches`, if `may_shrink`, until the arena and the weights fit the
/// memory limit. Otherwise throws a ModelError with the need and the limit.
void fit_batches(CudaOptions& options, std::int64_t arena_bytes_per_item,
                 std::int64_t weight_bytes);

/// The plan that an engine runs: that of plan_options, but with FP16 where INT8 measured slower.
Plan tuned_plan(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options);

/// An input or output in the engine's device memory, valid while the engine lives.
struct Binding {
  std::string name;
  /// An output is always dense. A native input may have any strides, float16 for float32, and
  /// padding channels after each pixel, which must stay zero.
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
  /// `plan` must come from tuned_plan with the same GPU and options.
  CudaEngine(const std::shared_ptr<cuda::Gpu>& gpu, const Plan& plan, const CudaOptions& options);
  ~CudaEngine();

  std::span<const Binding> inputs() const;
  std::span<const Binding> outputs() const;
  /// The options' batch sizes, less any that did not fit in memory.
  const std::vector<int>& batches() const;
  /// False if the kernels were chosen by rule.
  bool is_tuned() const;

  /// Queues the network for the first `batch` items of the bindings. It neither allocates nor
  /// waits, so it can be captured in a CUDA graph. Only one thread at a time may call it.
  void enqueue(cuda::Stream& stream, int batch, const ScoreGate* gate = nullptr);
  /// The axis of a detector's rows, if `enqueue` accepts a ScoreGate and then computes only the
  /// rows that pass. This needs native ports: see LazyHead.
  std::optional<int> gated_axis() const;

  bool has_overflowed(int items) const;

  /// Captures the work of `enqueue` for inputs and outputs that may lie outside the arena.
  std::unique_ptr<MovableRun> capture_movable(cuda::Stream& stream, int batch);

  /// For tracing layers: queues one step of the plan for one item, at the plan's arena offsets.
  void enqueue_step(cuda::Stream& stream, int step);
  std::byte* arena() const;

  /// Times each layer alone, which overwrites the bindings.
  std::vector<LayerTime> profile(int batch);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The powers of two below `largest`, followed by `largest`.
std::vector<int> batch_buckets(int largest);

/// A CudaEngine that copies its inputs from the host and its outputs back.
std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                           const CudaOptions& options);

}  // namespace framejet
