#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/picture.hpp"
#include "tools/eval/average_precision.hpp"

namespace framejet {

/// What people have labelled in a set of images. An `id` is JSON: a number, or a quoted string.
struct GroundTruth {
  struct Category {
    std::string id;
    std::string name;
  };
  struct Image {
    std::string id;
    std::optional<Size> size;             ///< That it had when it was labelled.
    std::vector<LabelledObject> objects;  ///< Their categories are positions in `categories`.
  };

  std::vector<Category> categories;     ///< By rising id.
  std::map<std::string, Image> images;  ///< By the paths that were asked for.
  bool is_in_fractions = false;         ///< Of each image's size.
};

// Both throw a ConfigError that gives the file and the place.

/// Of `images`, it has those that the file lists.
GroundTruth read_coco_truth(const std::string& path, std::span<const std::string> images);

/// `path` is a folder with a text file for each image that has objects, or one image's file. After
/// a box, a line may have a score or keypoints, or it may be an outline. `with_keypoints` is what
/// the model or the data set's description says of that, if anything.
GroundTruth read_yolo_truth(const std::string& path, std::span<const std::string> images,
                            std::span<const std::string> names, std::optional<bool> with_keypoints);

}  // namespace framejet
