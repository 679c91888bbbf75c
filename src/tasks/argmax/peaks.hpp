#pragma once

// Argmax postprocessing, which classification, OCR and heatmaps share.

#include "tasks/argmax/peaks.cuh"
#include "tasks/recognition.hpp"

namespace framejet {

/// An output of `rows` rows of `length` scores or logits. With `across`, rows are the inner axis.
peaks::Head scores_head(const FormatEvidence& evidence, int output, int rows, int length,
                        bool across = false);

/// Makes an attribute from the peak of each row.
using PeakReader = std::function<Attribute(const ResultFilter&, std::span<const peaks::Peak>)>;

std::shared_ptr<const Postprocessor> make_peak_postprocessor(const peaks::Head& head,
                                                             PeakReader reader);

cuda::Source peak_kernels();

}  // namespace framejet
