#pragma once

#include <limits>
#include <map>
#include <vector>

#include "compiler/ir/graph.hpp"

namespace framejet {

/// What static analysis proves about one element of an output, for any input. By default, nothing.
struct ValueRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  /// Between possible values, if the element is quantised or an integer; else 0.
  double spacing = 0;
  int layer = -1;  ///< Identifies the convolution or matrix product that computes the element.
  bool is_selected = false;  ///< Chosen by a data-dependent index, as after TopK or NMS.

  /// Within 0..1, as after a sigmoid, allowing for quantisation error.
  bool is_fraction() const { return low >= -0.05 && high <= 1.05 && high > 0; }
  bool is_probability() const { return is_fraction() && low < high; }
  bool is_integer() const { return spacing == 1; }
};

/// The ranges along the edges of an output of 1 x rows x columns, for up to 256 elements each.
struct MatrixRanges {
  std::vector<ValueRange> first_row;
  std::vector<ValueRange> first_column;
};

/// Interval analysis of each output of rank 3, by its index. The arithmetic after the last layers
/// distinguishes scores from coordinates and class numbers in outputs of the same shape.
std::map<int, MatrixRanges> find_output_ranges(const Graph& graph);

}  // namespace framejet
