#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/ir/graph.hpp"
#include "cuda/kernel.hpp"
#include "cuda/source.hpp"
#include "cuda/tensor_map.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

struct LayerTensor {
  ValueId value = 0;
  Layout layout;
  std::int64_t offset = 0;  ///< In elements, from an address aligned for any vector.
  std::optional<Tensor> constant;
  bool is_checked = false;  ///< For an output: see Step::checks_overflow.
};

/// One step of a plan, as a kernel sees it.
struct Layer {
  Op op;
  std::vector<LayerTensor> inputs;
  std::vector<LayerTensor> outputs;
  Precision precision = Precision::kFp16;

  /// The epilogue's operands: a convolution's inputs after the image, the weights and the bias.
  std::span<const LayerTensor> conv_operands() const { return std::span(inputs).subspan(3); }
};

/// Two layers that one kernel may run: see StepPair.
struct LayerPair {
  Layer first;
  Layer second;
  bool has_other_readers = false;
};

/// Constants, such as weights, packed for a kernel. `make` runs only for tactics that are launched,
/// and a plan's tactics share the tables that have the same name.
struct Table {
  std::string name;
  std::function<Tensor()> make;
};

/// The first parameter of every kernel. Mirrors Arguments in tensor.cuh.
struct KernelArguments {
  static constexpr std::size_t kSlots = 16;

  const void* addresses[kSlots] = {};
  int batch = 0;
  bool runs_backwards = false;  ///< From the last pixel of the batch to the first.
  /// Null, or a byte for each item, set when a checked result is not finite in float16.
  std::byte* overflow_flags = nullptr;
};

/// One way to run a layer at any batch size: a kernel's source, arguments and launch geometry.
struct Tactic {
  std::string kernel;   ///< The name of the kernel function, and of its .cuh file.
  std::string variant;  ///< Tells apart a layer's tactics that use the same kernel.
  std::string config;   ///< The members of `struct Config`.
  std::string prelude;  ///< CUDA source before the generated `Config`, such as a plugin's.
  std::vector<std::variant<ValueId, Table>> slots;
  /// The TMA's views of one item in the first slots. Their maps are the kernel's second parameter.
  std::vector<cuda::TensorDescriptor> descriptors;
  bool can_run_backwards = false;
  int threads = 256;
  int shared_bytes = 0;
  /// The grid has min(ceil(batch * work_per_item / work_per_block), max_blocks) * repeats blocks.
  std::int64_t work_per_item = 1;
  std::int64_t work_per_block = 1;
  std::int64_t repeats = 1;
  std::int64_t max_blocks = INT32_MAX;  ///< Caps a persistent kernel.
  std::int64_t max_grid = INT32_MAX;    ///< Caps the whole grid, if blocks can swap their repeats.
  int cluster_blocks = 1;
  /// For a layer that may be fused: a rough time at the batch size that it was found for.
  double estimated_clocks = 0;

  std::string name() const { return variant.empty() ? kernel : kernel + ' ' + variant; }
  cuda::Source source() const;
  /// Throws ModelError if the batch is too large for one launch.
  cuda::Grid grid(int batch) const;
};

struct TacticQuery {
  cuda::GpuInfo gpu;
  int batch = 1;
  int count = 1;  ///< The most tactics to return.
  /// The items of the whole job, if they are so few that compiling takes longer than running.
  std::optional<int> job_items;
};

/// At least one tactic, the likeliest to be fastest first. Their results differ only in rounding.
std::vector<Tactic> find_tactics(const Layer& layer, const TacticQuery& query);
/// The tactics that run both layers in one kernel. There may be none.
std::vector<Tactic> find_tactics(const LayerPair& pair, const TacticQuery& query);

/// The time of a kernel that does little but read and write the layer's tensors.
double streaming_clocks(const Layer& layer, const TacticQuery& query);

/// The estimated time that `fused` saves against `first` and `second`; negative if it is slower.
double fusion_saving_clocks(const Tactic& first, const Tactic& second, const Tactic& fused);

}  // namespace framejet
