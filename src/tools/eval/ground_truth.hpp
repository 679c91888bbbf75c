#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/picture.hpp"
#include "tools/eval/shapes.hpp"

namespace framejet {

/// The labels of a set of images. Each `id` is JSON text: a number or a quoted string.
struct GroundTruth {
  struct Category {
    std::string id;
    std::string name;
  };
  struct Image {
    std::string id;
    std::optional<Size> size;             ///< The size that the labels assume.
    std::vector<LabelledObject> objects;  ///< `category` is an index into `categories`.
    std::vector<LabelledShape> shapes;    ///< One for each object.
    std::string map_file;  ///< In place of objects: a class or a depth for each pixel.
  };

  std::vector<Category> categories;     ///< Sorted by id.
  std::map<std::string, Image> images;  ///< By the caller's image paths.
  bool is_in_fractions = false;         ///< Coordinates are normalised to 0..1, as in YOLO.
  std::string remark;  ///< For the log, if the labels and the images do not match in full.
};

/// The labels of a GroundTruth that `is_in_fractions`, in pixels of the frame.
GroundTruth::Image in_pixels(GroundTruth::Image labels, Size frame);

// Both readers throw a ConfigError that names the file and the entry or line.

/// Reads a COCO annotation file. The result holds only those `images` that the file lists.
/// The shapes stay empty unless `reads_shapes`, since they are most of a large file.
GroundTruth read_coco_truth(const std::string& path, std::span<const std::string> images,
                            bool reads_shapes = false);

/// `path` is a folder with a text file for each labelled image, or one image's file. A line is a
/// box, perhaps with a score or keypoints, or a polygon. `with_keypoints` is a hint from the model
/// or the data set's YAML file. Files in DOTA's form are read too.
GroundTruth read_yolo_truth(const std::string& path, std::span<const std::string> images,
                            std::span<const std::string> names, std::optional<bool> with_keypoints);

}  // namespace framejet
