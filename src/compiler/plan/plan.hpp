#pragma once

#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/ir/graph.hpp"
#include "compiler/ir/placement.hpp"
#include "compiler/plan/widening.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// A block of the engine's memory arena. It holds one tensor, or the parts of a Concat.
struct Buffer {
  std::int64_t bytes = 0;         ///< For one batch item.
  bool is_port = false;           ///< A model input or output, whose memory is never reused.
  std::int64_t offset_bytes = 0;  ///< For a batch of 1. Multiply by n for a batch of n.
};

/// A node that launches a kernel. Views and Concats launch none.
struct Step {
  int node = 0;
  /// The steps that this step depends on. Any execution order that respects these is safe.
  std::vector<int> after;
  Precision precision = Precision::kFp32;
  bool checks_overflow = false;  ///< The kernel flags each item whose result is not finite.
};

/// Two steps, of which the second is the first to read the other's result: see pairs.hpp. The arena
/// is planned so that one fused kernel may run both, at the position of the second.
struct StepPair {
  int first = 0;
  int second = 0;
  bool has_other_readers = false;  ///< Later steps also read the first step's result.
};

/// An optimised graph with its memory plan and step order: all that an engine needs except kernels.
struct Plan {
  Graph graph;
  std::vector<Placement> placements;  ///< Indexed by ValueId.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::int64_t arena_bytes = 0;  ///< For one batch item.
  std::vector<StepPair> pairs;   ///< Pairs may overlap: (a, b) and (b, c).

  /// The offset of the first item of `value`, in an arena for `capacity` items.
  std::int64_t offset_bytes(ValueId value, int capacity) const {
    const Placement& place = placements[value];
    return buffers[place.buffer].offset_bytes * capacity +
           place.offset * size_bytes(place.layout.element);
  }
};

struct PlanOptions {
  Precision precision = Precision::kFp16;
  /// Images arrive in the first layer's layout, and ports declared as float16 stay float32.
  bool native_ports = false;
  std::vector<LayerPrecision> layer_precisions;
  /// Quantised values of the optimised graph to store as floats, so their readers run in FP16.
  std::vector<ValueId> kept_from_int8;
  Widening widening;
  bool is_for_one_item = false;  ///< No larger batch will run.
};

Plan make_plan(Graph graph, const PlanOptions& options);

/// Assigns each value a buffer and a layout, inserts the necessary copies, and lists the steps.
Plan place_values(Graph graph, const PlanOptions& options);

/// Finds the steps' dependencies and fusable pairs, and lets buffers reuse dead buffers' memory.
void plan_arena(Plan& plan);

/// Evaluates a step on the CPU, with tensor-core operands rounded to FP16 if the step uses that.
std::vector<Tensor> evaluate_step(const Plan& plan, const Step& step, std::vector<Tensor> operands);

}  // namespace framejet
