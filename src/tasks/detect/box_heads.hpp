#pragma once

// What the formats that give boxes share.

#include "tasks/format_table.hpp"

namespace framejet {

inline constexpr int kCocoClasses = 80;

/// A float output of 1 x rows x columns.
struct OutputMatrix {
  int output = 0;
  int rows = 0;
  int columns = 0;
};

std::optional<OutputMatrix> matrix_at(const ModelDescription& model, int output);

/// Whether `rows` is `per_cell` for each cell of the grids of stride 8 to 32, or 8 to 64.
bool covers_grids(const FormatEvidence& evidence, int rows, int per_cell);

/// A head whose rows are the matrix's, with the box first.
boxes::Head head_by_rows(const FormatEvidence& evidence, const OutputMatrix& matrix);

int classes_of_final_boxes(const FormatEvidence& evidence);

/// What the graph shows of value `i` of a head's rows, counted from the first of `columns`.
ValueRange range_of(const ModelDescription& model, const boxes::Columns& columns, int i);

/// The same for `count` values from `first` on, as far as they were traced.
std::vector<ValueRange> ranges_of(const ModelDescription& model, const boxes::Columns& columns,
                                  int first, int count);

/// Whether the matrix is that of Ultralytics' RT-DETR. It has the shape of a YOLO's, but each row
/// is a query, whose centre and size come out of a sigmoid.
bool holds_queries(const FormatEvidence& evidence, const OutputMatrix& matrix);

/// Throws a ModelError if the graph rounds the scores too coarsely for them to mean anything.
void refuse_rounded_scores(const ModelDescription& model, const boxes::Head& head);

}  // namespace framejet
