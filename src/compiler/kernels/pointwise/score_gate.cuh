#pragma once

// Compiled by both NVRTC and the host's compiler.

namespace framejet {

/// Selects the rows of a detector's output that have a score of at least `min_score`.
struct ScoreGate {
  /// No score is in these columns, so the compiler omits box arithmetic from the score test.
  static constexpr int kBoxColumns = 4;

  int first_column;  ///< The first score column; at least kBoxColumns.
  int columns;
  float min_score;
  unsigned char* passed;  ///< Output: a flag for each row of each item.
};

}  // namespace framejet
