#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "framejet/evaluate.hpp"

namespace framejet {

/// As COCO gives a box: its corner and its size.
struct CocoBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

struct LabelledObject {
  int category = 0;
  CocoBox box;
  double area = 0;  ///< Of its outline, which decides whether it is small.
  /// A region of many objects. What is found in it is neither right nor wrong.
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

/// By COCO's rules, which take the best 100 of a category in each image.
Accuracy category_accuracy(std::span<const ScoredImage> images, int category);

Accuracy mean_accuracy(std::span<const Evaluation::Class> classes);

}  // namespace framejet
