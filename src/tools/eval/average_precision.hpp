#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "framejet/evaluate.hpp"

namespace framejet {

/// COCO's `bbox`: the top left corner and the size, in doubles to match pycocotools exactly.
struct CocoBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

struct LabelledObject {
  int category = 0;
  CocoBox box;
  double area = 0;  ///< The segmentation's area, which decides small, medium or large.
  /// COCO's `iscrowd`. Predictions that match a crowd are ignored.
  bool is_crowd = false;
};

struct PredictedObject {
  int category = 0;
  CocoBox box;
  float score = 0;
};

struct ScoredImage {
  std::vector<LabelledObject> truth;
  std::vector<PredictedObject> found;
};

/// COCO's AP and recall for one category, from its 100 best predictions in each image.
Accuracy category_accuracy(std::span<const ScoredImage> images, int category);

Accuracy mean_accuracy(std::span<const Evaluation::Class> classes);

}  // namespace framejet
