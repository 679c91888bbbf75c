#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "framejet/evaluate.hpp"

namespace framejet {

/// As COCO gives a box: its corner and its size.
struct Rectangle {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

struct TrueObject {
  int category = 0;
  Rectangle box;
  double area = 0;  ///< Of its outline, which decides whether it is small.
  /// A region of many objects. What is found in it is neither right nor wrong.
  bool is_crowd = false;
};

struct FoundObject {
  int category = 0;
  Rectangle box;
  float score = 0;
};

struct ScoredImage {
  std::vector<TrueObject> truth;
  std::vector<FoundObject> found;
};

/// By COCO's rules, which take the best 100 of a category in each image.
Accuracy category_accuracy(std::span<const ScoredImage> images, int category);

Accuracy mean_accuracy(std::span<const Evaluation::Class> classes);

}  // namespace framejet
