#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/tensor/layout.hpp"
#include "compiler/ir/graph.hpp"
#include "compiler/plan/widening.hpp"
#include "framejet/engine_options.hpp"

namespace framejet {

/// A piece of the arena that holds one tensor, or several side by side.
struct Buffer {
  std::int64_t bytes = 0;         ///< For one item.
  bool is_port = false;           ///< It holds an input or an output, so it is never shared.
  std::int64_t offset_bytes = 0;  ///< In an arena for one item; for n items, n times as far.
};

/// Where a value lies.
struct Placement {
  int buffer = -1;          ///< -1 for a constant.
  std::int64_t offset = 0;  ///< In elements.
  Layout layout;
};

/// A node that has work to do, as views and most Concats do not.
struct Step {
  int node = 0;
  /// The earlier steps that it must wait for. Any order that respects these is safe.
  std::vector<int> after;
  Precision precision = Precision::kFp32;
  bool checks_overflow = false;  ///< It reports each item for which its result is not finite.
};

/// A convolution, and a 1x1 that reads its result before anything else does. The arena allows one
/// kernel to do the work of both, in the place of the second.
struct StepPair {
  int first = 0;
  int second = 0;
  bool has_other_readers = false;  ///< Of the first one's result.
};

/// An optimised graph with a place for every value: all that an engine needs but the kernels.
struct Plan {
  Graph graph;
  std::vector<Placement> placements;  ///< By value.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::int64_t arena_bytes = 0;  ///< For one item.
  std::vector<StepPair> pairs;   ///< A step may be the second of one and the first of the next.

  /// Where the first item of `value` starts in an arena for `capacity` items.
  std::int64_t offset_bytes(ValueId value, int capacity) const {
    const Placement& place = placements[value];
    return buffers[place.buffer].offset_bytes * capacity +
           place.offset * size_bytes(place.layout.element);
  }
};

struct PlanOptions {
  Precision precision = Precision::kFp16;
  /// Pictures come in as the first layer reads them, and ports keep float32 if declared float16.
  bool native_ports = false;
  std::vector<LayerPrecision> layer_precisions;
  /// Values of the optimised graph that are stored as if they lay on no grid, so that the layers
  /// that read them are FP16. They are still quantised.
  std::vector<ValueId> kept_from_int8;
  Widening widening;
};

/// Runs the passes, then lays the result out.
Plan make_plan(Graph graph, const PlanOptions& options);

/// Gives each value a layout in a buffer, adds the copies that layouts force, and lists the steps.
Plan place_values(Graph graph, const PlanOptions& options);

/// Finds what each step waits for, and the pairs. Lets buffers share the arena where that order
/// parts them.
void plan_arena(Plan& plan);

/// By the reference evaluator, but with what goes into tensor cores rounded as the step would.
std::vector<Tensor> evaluate_step(const Plan& plan, const Step& step, std::vector<Tensor> operands);

enum class StepOrder { kListed, kLatestFirst };

/// Runs a plan with the reference evaluator, in an arena that starts out full of NaN. It proves
/// layouts, rounding and sharing without a GPU. Takes and returns a list of tensors for each item.
std::vector<std::vector<Tensor>> run_in_arena(const Plan& plan,
                                              std::span<const std::vector<Tensor>> items,
                                              StepOrder order = StepOrder::kListed);

}  // namespace framejet
