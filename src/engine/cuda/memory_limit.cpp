#include "engine/cuda/memory_limit.hpp"

#include <map>

#include "compiler/plan/precisions.hpp"
#include "framejet/error.hpp"

namespace framejet {

std::int64_t min_weight_bytes(const Plan& plan) {
  std::map<ValueId, std::int64_t> constants;
  for (const Step& step : plan.steps) {
    for (const ValueId input : plan.graph.nodes[step.node].inputs) {
      if (const Tensor* constant = plan.graph.constant(input)) {
        const DataType element = constant->element();
        constants[input] =
            constant->size() *
            size_bytes(is_float(element) ? operand_element(step.precision) : element);
      }
    }
  }
  std::int64_t total = 0;
  for (const auto& [value, bytes] : constants) {
    total += bytes;
  }
  return total;
}

void fit_batches(CudaOptions& options, std::int64_t arena_bytes_per_item,
                 std::int64_t weight_bytes) {
  const auto need = [&] { return arena_bytes_per_item * options.batches.back() + weight_bytes; };
  while (options.max_memory_bytes && need() > *options.max_memory_bytes) {
    if (!options.may_shrink || options.batches.size() == 1) {
      throw ModelError(
          "a batch of {} needs {:.1f} MiB of GPU memory ({:.1f} for the weights, and {:.1f} for "
          "each "
          "item), but the limit is {:.1f} MiB",
          options.batches.back(), need() / 0x1p20, weight_bytes / 0x1p20,
          arena_bytes_per_item / 0x1p20, *options.max_memory_bytes / 0x1p20);
    }
    options.batches.pop_back();
  }
}

}  // namespace framejet
