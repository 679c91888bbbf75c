#pragma once

// Between a Calibration, which has names, and a model's graph, which has groups of values.

#include <span>

#include "compiler/quant/quantize.hpp"
#include "model/int8/calibration.hpp"
#include "model/model.hpp"

namespace framejet {

struct GroupScale {
  float scale = 0;  ///< 0 if there is none.
  bool is_kept = false;
};

/// `steps` has one for each of `groups`.
Calibration make_calibration(const Model& model, std::span<const ScaleGroup> groups,
                             std::span<const GroupScale> scales);

/// What the model's pins ask of a group, if anything. Of its layers' pins the widest counts.
std::optional<Precision> pinned_precision(const Model& model, const ScaleGroup& group);

/// Quantises the model's graph, as far as its precision and pins say. Throws a ModelError if the
/// calibration is that of another model.
void apply_calibration(Model& model, const Calibration& calibration);

}  // namespace framejet
