#include "engine/cuda/overflow_guard.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.hpp"
#include "compiler/plan/overflow.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

/// Moving layers to FP32 costs a rebuild, so after this many tries the whole model moves.
constexpr int kMaxPartialWidenings = 2;

bool is_finite_tensor(const Tensor& tensor) {
  return !is_float(tensor.element()) ||
         std::ranges::all_of(tensor.cast(DataType::kFloat32).values<float>(),
                             [](float value) { return std::isfinite(value); });
}

std::string describe_overflow(std::span<const LargeTensor> large) {
  if (large.empty()) {
    return "an activation overflows FP16, so the network now runs in FP32";
  }
  const LargeTensor& worst = *std::ranges::max_element(large, {}, &LargeTensor::magnitude);
  return fmt::format(
      "'{}' gives values up to {:.3g}, and FP16 ends at 65504, so the layers around such values "
      "now run in FP32",
      worst.layer, worst.magnitude);
}

}  // namespace

bool may_use_fp16(const Graph& graph, const CudaOptions& options) {
  // A per-layer precision or an INT8 plugin can bring float16 into any model.
  return (options.precision != Precision::kFp32 && options.precision != Precision::kTf32) ||
         !options.layer_precisions.empty() ||
         std::ranges::any_of(graph.nodes, [](const Node& node) {
           return std::holds_alternative<op::Custom>(node.op);
         });
}

OverflowGuard::OverflowGuard(std::shared_ptr<cuda::Gpu> gpu, Graph graph, CudaOptions options)
    : gpu_(std::move(gpu)),
      graph_(std::move(graph)),
      options_(std::move(options)),
      flags_(gpu_, options_.batches.back()) {
  // Without flags no overflow is reported, so the engine is never rebuilt.
  options_.overflow_flags = may_use_fp16(graph_, options_) ? flags_.data() : nullptr;
  clear();
}

Graph OverflowGuard::take_graph() {
  return options_.overflow_flags != nullptr ? graph_ : std::exchange(graph_, {});
}

void OverflowGuard::clear() { std::fill_n(flags_.data(), flags_.size(), std::byte{0}); }

bool OverflowGuard::widen(const CudaEngine& engine, int items) {
  for (int item = 0; item < items; ++item) {
    if (flags_.data()[item] == std::byte{0}) {
      continue;
    }
    const std::vector<Tensor> inputs = read_inputs(engine, item);
    // Ignore non-finite inputs, unless we made them from pixels: then the overflow is our own.
    if (!options_.native_ports && !std::ranges::all_of(inputs, is_finite_tensor)) {
      continue;
    }
    const std::vector<LargeTensor> large =
        widenings_ < kMaxPartialWidenings
            ? find_large_tensors(make_plan(graph_, plan_options(options_)), inputs)
            : std::vector<LargeTensor>();
    if (widenings_++ == 0) {
      log::warning("{}: {}", options_.model_name, describe_overflow(large));
    } else {
      log::debug("{}: {}", options_.model_name, describe_overflow(large));
    }
    if (large.empty()) {
      widen_all(engine);
    }
    for (const LargeTensor& tensor : large) {
      options_.widening.values.insert(tensor.value);
    }
    keep_batches_of(engine);
    return true;
  }
  return false;
}

void OverflowGuard::widen_all(const CudaEngine& engine) {
  if (std::exchange(options_.widening.is_total, true)) {
    throw ModelError("an activation overflows FP16 even with every layer in FP32");
  }
  keep_batches_of(engine);
}

std::vector<Tensor> OverflowGuard::read_inputs(const CudaEngine& engine, int item) const {
  cuda::Stream stream(gpu_);
  std::vector<Tensor> inputs;
  for (const Binding& input : engine.inputs()) {
    std::vector<std::byte> bytes(input.item_bytes());
    stream.copy(bytes.data(), input.data + item * bytes.size(), bytes.size());
    stream.synchronize();
    inputs.push_back(gather(input.layout, bytes.data()));
  }
  return inputs;
}

/// A rebuilt engine must accept the same batch sizes, since callers already rely on them.
void OverflowGuard::keep_batches_of(const CudaEngine& engine) {
  options_.batches = engine.batches();
  options_.may_shrink = false;
  // The engine file lacks the FP32 kernels. Dropping it avoids a warning about that.
  options_.prebuilt = nullptr;
}

}  // namespace framejet
