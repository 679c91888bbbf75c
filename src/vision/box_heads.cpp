#include "vision/box_heads.hpp"

#include <algorithm>

namespace framejet {

std::optional<OutputMatrix> matrix_at(const ModelDescription& model, int output) {
  const TensorType& type = model.outputs[output].type;
  const Shape& shape = type.shape;
  if (!is_float(type.element) || shape.size() != 3 || shape[0] != 1 || element_count(shape) == 0) {
    return std::nullopt;
  }
  return OutputMatrix{output, static_cast<int>(shape[1]), static_cast<int>(shape[2])};
}

bool covers_grids(const FormatEvidence& evidence, int rows, int per_cell) {
  int cells = 0;
  for (const int stride : {8, 16, 32, 64}) {
    cells += boxes::cells_along(evidence.input.width, stride) *
             boxes::cells_along(evidence.input.height, stride);
    if (stride >= 32 && rows == cells * per_cell) {
      return true;
    }
  }
  return false;
}

boxes::Head head_by_rows(const FormatEvidence& evidence, const OutputMatrix& matrix) {
  return {.box = {matrix.output, 0, matrix.columns, 1},
          .scores = {matrix.output, 4, matrix.columns, 1},
          .rows = matrix.rows,
          .width = evidence.input.width,
          .height = evidence.input.height};
}

int classes_of_final_boxes(const FormatEvidence& evidence) {
  return evidence.model_names > 0 ? evidence.model_names
                                  : std::max(evidence.names, kClassesIfUnknown);
}

}  // namespace framejet
