#pragma once

// Argmax and score of each row of an output, on the CPU and the GPU. A row holds a classifier's
// scores, one time step or slot of a text, or one keypoint's heatmap.

#include "tasks/detect/boxes.cuh"

namespace framejet::peaks {

using boxes::Choice;
using boxes::Row;

/// The largest block size of the kernel, which has one block for each row.
inline constexpr int kMaxRowThreads = 256;

/// The activation that turns a value into a score.
enum class Scale { kAsItIs, kSoftmax, kSigmoid };

struct Head {
  boxes::Columns values;
  int rows;
  int length;  ///< Values in a row.
  Scale scale;
  int width;  ///< The heatmap's width, if each row is a row-major heatmap; otherwise 0.
};

struct alignas(16) Peak {
  int index;  ///< Negative if the row has no usable value.
  float score;
  float x, y;  ///< The sub-cell position in a heatmap.
};

/// Ties go to the lower index.
inline Choice better_of(const Choice& a, const Choice& b) {
  return b.score > a.score || (b.score == a.score && b.class_id < a.class_id) ? b : a;
}

/// Argmax over every `stride`th value from `first` on, ignoring NaN. `wanted` has a flag for each
/// value, or is null to allow all.
inline Choice best_from(const Head& head, const Row& values, const unsigned char* wanted, int first,
                        int stride) {
  Choice best{-boxes::kLargestFloat, -1};
#ifdef __CUDACC_RTC__
#pragma unroll 8  // Keeps many loads in flight.
#endif
  for (int i = first; i < head.length; i += stride) {
    const float value = values[i];
    best = value > best.score && (wanted == nullptr || wanted[i] != 0) ? Choice{value, i} : best;
  }
  return best;
}

/// A partial sum of the softmax's denominator, which includes the values that are not wanted.
inline float mass_from(const Head& head, const Row& values, float best, int first, int stride) {
  float mass = 0;
  for (int i = first; i < head.length && head.scale == Scale::kSoftmax; i += stride) {
    mass += expf(values[i] - best);
  }
  return mass;
}

/// The peak's position along one axis, refined by a parabola through its two neighbours. Heatmaps
/// are trained on Gaussians, so this is more accurate and stable than the usual quarter-cell shift.
inline float refined(const Row& values, int index, int step, int cell, int cells) {
  float shift = 0;
  if (cell > 0 && cell < cells - 1) {
    const float before = values[index] - values[index - step];
    const float after = values[index] - values[index + step];
    shift = (before - after) / (2 * (before + after));
  }
  return static_cast<float>(cell) + (fabsf(shift) <= 0.5F ? shift : 0);
}

inline Peak make_peak(const Head& head, const Row& values, const Choice& best, float mass) {
  float score = head.scale == Scale::kSoftmax ? 1 / mass : best.score;
  score = head.scale == Scale::kSigmoid ? 1 / (1 + expf(-score)) : score;
  if (best.class_id < 0 || !boxes::is_finite(score)) {
    return {-1, 0, 0, 0};
  }
  Peak peak{best.class_id, boxes::lesser(boxes::greater(score, 0), 1), 0, 0};
  if (head.width > 0) {
    peak.x = refined(values, peak.index, 1, peak.index % head.width, head.width);
    peak.y =
        refined(values, peak.index, head.width, peak.index / head.width, head.length / head.width);
  }
  return peak;
}

}  // namespace framejet::peaks
