#pragma once

// Converts between a Calibration, which is keyed by tensor names, and a graph's ScaleGroups.

#include <span>

#include "compiler/quant/quantize.hpp"
#include "model/int8/calibration.hpp"
#include "model/model.hpp"

namespace framejet {

struct GroupScale {
  float scale = 0;       ///< 0 if the group has no scale.
  bool is_kept = false;  ///< The group stays in FP16 unless a layer is pinned to INT8.
};

/// `scales` has one entry for each of `groups`.
Calibration make_calibration(const Model& model, std::span<const ScaleGroup> groups,
                             std::span<const GroupScale> scales);

/// The widest precision to which the user has pinned any of the group's layers.
std::optional<Precision> pinned_precision(const Model& model, const ScaleGroup& group);

/// Quantises the model's graph where its precision and pinned layers ask for INT8. Throws a
/// ModelError if the calibration belongs to another model.
void apply_calibration(Model& model, const Calibration& calibration);

}  // namespace framejet
