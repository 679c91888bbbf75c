#pragma once

// The highest value of each row of an output, for NVRTC and the C++ compiler alike. A row is a
// classifier's scores, one step or slot of a text, or one keypoint's heatmap.

#include "tasks/detect/boxes.cuh"

namespace framejet::peaks {

using boxes::Choice;
using boxes::Row;

/// The most threads that share one row on a GPU.
inline constexpr int kMaxRowThreads = 256;

/// What makes a score of a value.
enum class Scale { kAsItIs, kSoftmax, kSigmoid };

struct Head {
  boxes::Columns values;
  int rows;
  int length;  ///< Of each row.
  Scale scale;
  int width;  ///< If a row is a map in reading order; otherwise 0.
};

struct alignas(16) Peak {
  int index;  ///< Negative if the row has no usable value.
  float score;
  float x, y;  ///< In cells of a map, with their fractions.
};

/// The first of equals.
inline Choice better_of(const Choice& a, const Choice& b) {
  return b.score > a.score || (b.score == a.score && b.class_id < a.class_id) ? b : a;
}

/// Of every `stride`th value from `first` on, and never a NaN. `wanted` has a flag for each value,
/// or is null for all.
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

/// A part of a softmax's denominator. Values that are not wanted count too.
inline float mass_from(const Head& head, const Row& values, float best, int first, int stride) {
  float mass = 0;
  for (int i = first; i < head.length && head.scale == Scale::kSoftmax; i += stride) {
    mass += expf(values[i] - best);
  }
  return mass;
}

/// Where a parabola through a peak and its two neighbours is highest. A heatmap is trained on a
/// smooth bump, so this beats the customary quarter of a cell, and never jumps with the rounding.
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
