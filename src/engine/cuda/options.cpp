#include <algorithm>

#include "base/prebuilt.hpp"
#include "compiler/plan/plan.hpp"
#include "engine/cuda/cuda_engine.hpp"
#include "framejet/error.hpp"
#include "model/model.hpp"

namespace framejet {

std::vector<int> batch_buckets(int largest) {
  std::vector<int> buckets;
  for (int batch = 1; batch < largest; batch *= 2) {
    buckets.push_back(batch);
  }
  buckets.push_back(largest);
  return buckets;
}

CudaOptions cuda_options(const Model& model, int wanted_batch) {
  int built_batch = 1;
  if (model.prebuilt && !model.prebuilt->target.batches.empty()) {
    built_batch = model.prebuilt->target.batches.back();
    wanted_batch = std::min(wanted_batch, built_batch);
  }
  const EngineOptions& options = model.options;
  const int largest_batch = options.batch.value_or(wanted_batch);
  const std::vector<KernelLibrary> libraries = chosen_libraries(options);
  const bool is_automatic = options.tuning == Tuning::kAuto;
  // Libraries are timed against our kernels, so naming one asks for tuning.
  const Tuning if_uncached = libraries.empty() ? Tuning::kOff : Tuning::kQuick;
  return {.precision = options.precision.value_or(Precision::kFp16),
          .tuning = is_automatic ? if_uncached : options.tuning.value_or(Tuning::kQuick),
          .batches = batch_buckets(largest_batch),
          .layer_precisions = options.layer_precisions,
          .max_memory_bytes = options.max_memory_bytes,
          .may_shrink = !options.batch,
          .libraries = libraries,
          .picks_libraries = !options.libraries,
          .prebuilt = model.prebuilt,
          .model_name = model.name,
          .reuses_tuning = is_automatic,
          .is_for_one_item = std::max(largest_batch, built_batch) == 1};
}

PlanOptions plan_options(const CudaOptions& options) {
  return {.precision = options.precision,
          .native_ports = options.native_ports,
          .layer_precisions = options.layer_precisions,
          .widening = options.widening,
          .is_for_one_item = options.is_for_one_item};
}

void fit_batches(CudaOptions& options, std::int64_t arena_bytes_per_item,
                 std::int64_t weight_bytes) {
  const auto need = [&] { return arena_bytes_per_item * options.batches.back() + weight_bytes; };
  while (options.max_memory_bytes && need() > *options.max_memory_bytes) {
    if (!options.may_shrink || options.batches.size() == 1) {
      throw ModelError(
          "a batch of {} needs {:.1f} MiB of GPU memory ({:.1f} for the weights, and {:.1f} for "
          "each item), but the limit is {:.1f} MiB",
          options.batches.back(), need() / 0x1p20, weight_bytes / 0x1p20,
          arena_bytes_per_item / 0x1p20, *options.max_memory_bytes / 0x1p20);
    }
    options.batches.pop_back();
  }
}

}  // namespace framejet
