#pragma once

#include <limits>
#include <vector>

namespace framejet {

/// What a graph shows of one element of an output, whatever the picture. By default, nothing.
struct ValueRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  double spacing = 0;  ///< Between the values that it can take, if it is rounded or an integer.
  int layer = -1;      ///< Identifies the convolution or product that it comes from.
  bool is_selected = false;  ///< Its position depends on the data, as after a TopK or NMS.

  /// It lies within 0 to 1, as after a sigmoid, give or take a quantiser's rounding.
  bool is_fraction() const { return low >= -0.05 && high <= 1.05 && high > 0; }
  bool is_probability() const { return is_fraction() && low < high; }
  bool is_integer() const { return spacing == 1; }
};

/// Of an output of 1 x rows x columns. Long rows and columns are cut short.
struct MatrixRanges {
  std::vector<ValueRange> first_row;
  std::vector<ValueRange> first_column;
};

}  // namespace framejet
