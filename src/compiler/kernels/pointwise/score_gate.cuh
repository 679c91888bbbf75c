#pragma once

// For NVRTC and the C++ compiler alike.

namespace framejet {

/// Which rows of a detector's output are wanted: those with a score of at least `least`.
struct ScoreGate {
  /// Knowing that no score lies among these, the compiler leaves their arithmetic out of the gate.
  static constexpr int kBoxColumns = 4;

  int first_column;  ///< Of the scores, from kBoxColumns on.
  int columns;
  float min_score;
  unsigned char* passed;  ///< It gets a flag for each row of each item.
};

}  // namespace framejet
