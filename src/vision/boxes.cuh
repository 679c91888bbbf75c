#pragma once

// How a detector's output becomes boxes, for NVRTC and the C++ compiler alike. A row is one anchor
// or query.

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace framejet::boxes {

/// Of the rows that pass the threshold, only this many of the best take part in suppression.
inline constexpr int kMaxCandidates = 4096;
/// The threads that select one frame's boxes on a GPU.
inline constexpr int kSelectThreads = 1024;

enum class Geometry {
  kCorners,          ///< In pixels.
  kCentreAndSize,    ///< In pixels.
  kFractions,        ///< Centre and size, as fractions of the input.
  kOffsetsFromCell,  ///< And logarithms of the size, in cells of 8, 16, 32... pixels.
};

enum class Scoring {
  kProbabilities,  ///< One for each class.
  kObjectness,     ///< Then one probability for each class.
  kScoreAndClass,
  kSigmoid,  ///< One logit for each class.
  kSoftmax,  ///< One logit for each class, then one for nothing.
};

/// Where a row's values lie: value `i` of row `r` is element `first + r * row_step + i * step`.
struct Columns {
  int output;
  int first;
  int row_step;
  int step;
};

struct Head {
  Geometry geometry;
  Scoring scoring;
  Columns box;
  Columns scores;
  int rows;
  int classes;
  int width;  ///< Of the model's input.
  int height;
  bool has_duplicates;  ///< It needs non-maximum suppression.
};

struct Candidate {
  float x1, y1, x2, y2;
  float score;
  int class_id;  ///< Negative if the row holds nothing that is wanted.
};

struct Row {
  Row(const float* output, const Columns& columns, int row)
      : start(output + columns.first + row * columns.row_step), step(columns.step) {}
  float operator[](int i) const { return start[i * step]; }

  const float* start;
  int step;
};

struct Choice {
  float score;
  int class_id;
};

inline constexpr float kLargestFloat = 3.4028234e38F;

inline bool is_finite(float value) { return value >= -kLargestFloat && value <= kLargestFloat; }
inline float lesser(float a, float b) { return a < b ? a : b; }
inline float greater(float a, float b) { return a > b ? a : b; }

/// The first of equals, and never a NaN.
inline Choice best_of(const Row& values, int first, int count) {
  Choice best{-kLargestFloat, -1};
#ifdef __CUDACC_RTC__
#pragma unroll 16  // Keeps many loads in flight.
#endif
  for (int i = 0; i < count; ++i) {
    const float value = values[first + i];
    best = value > best.score ? Choice{value, i} : best;
  }
  return best;
}

inline Choice choose_class(const Head& head, const Row& values, float least_score) {
  if (head.scoring == Scoring::kScoreAndClass) {
    const bool known = values[1] >= 0 && values[1] < static_cast<float>(head.classes);
    return {values[0], known ? static_cast<int>(values[1]) : -1};
  }
  if (head.scoring == Scoring::kObjectness) {
    if (!(values[0] >= least_score)) {  // Nearly every row ends here, with its classes unread.
      return {0, -1};
    }
    const Choice best = best_of(values, 1, head.classes);
    return {values[0] * best.score, best.class_id};
  }
  const Choice best = best_of(values, 0, head.classes);
  if (head.scoring == Scoring::kSigmoid) {
    return {1 / (1 + expf(-best.score)), best.class_id};
  }
  if (head.scoring == Scoring::kSoftmax) {
    float sum = 0;
    for (int i = 0; i <= head.classes; ++i) {
      sum += expf(values[i] - best.score);
    }
    return {1 / sum, best.class_id};
  }
  return best;
}

inline int cells_along(int pixels, int stride) { return (pixels + stride - 1) / stride; }

struct Cell {
  float x, y, stride;
};

/// Rows run through the finest grid first, in reading order.
inline Cell cell_of(const Head& head, int row) {
  for (int stride = 8;; stride *= 2) {
    const int columns = cells_along(head.width, stride);
    const int cells = columns * cells_along(head.height, stride);
    if (row < cells) {
      const int line = row / columns;
      return {static_cast<float>(row - line * columns), static_cast<float>(line),
              static_cast<float>(stride)};
    }
    row -= cells;
  }
}

inline Candidate around(float x, float y, float width, float height, const Choice& choice) {
  return {x - width / 2,  y - height / 2, x + width / 2,
          y + height / 2, choice.score,   choice.class_id};
}

inline Candidate place(const Head& head, const Row& box, int row, const Choice& choice) {
  if (head.geometry == Geometry::kCorners) {
    return {box[0], box[1], box[2], box[3], choice.score, choice.class_id};
  }
  if (head.geometry == Geometry::kOffsetsFromCell) {
    const Cell cell = cell_of(head, row);
    return around((box[0] + cell.x) * cell.stride, (box[1] + cell.y) * cell.stride,
                  expf(box[2]) * cell.stride, expf(box[3]) * cell.stride, choice);
  }
  const float x = head.geometry == Geometry::kFractions ? static_cast<float>(head.width) : 1;
  const float y = head.geometry == Geometry::kFractions ? static_cast<float>(head.height) : 1;
  return around(box[0] * x, box[1] * y, box[2] * x, box[3] * y, choice);
}

/// `wanted` has a flag for each class. A candidate has a finite score of at least +0, and a finite
/// box that is not empty.
inline Candidate decode_row(const Head& head, const float* box_output, const float* score_output,
                            int row, float least_score, const unsigned char* wanted) {
  const Candidate nothing{0, 0, 0, 0, 0, -1};
  const Choice choice = choose_class(head, Row(score_output, head.scores, row), least_score);
  if (choice.class_id < 0 || !(choice.score >= greater(least_score, 0)) ||
      !is_finite(choice.score) || wanted[choice.class_id] == 0) {
    return nothing;
  }
  const Candidate found =
      place(head, Row(box_output, head.box, row), row, {fabsf(choice.score), choice.class_id});
  const float width = found.x2 - found.x1;
  const float height = found.y2 - found.y1;
  return width > 0 && height > 0 && is_finite(width * height) ? found : nothing;
}

inline bool suppresses(const Candidate& a, const Candidate& b, float iou) {
  const float width = lesser(a.x2, b.x2) - greater(a.x1, b.x1);
  const float height = lesser(a.y2, b.y2) - greater(a.y1, b.y1);
  const float shared = greater(width, 0) * greater(height, 0);
  const float both = (a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1);
  return iou < 1 && a.class_id == b.class_id && shared > iou * (both - shared);
}

}  // namespace framejet::boxes
