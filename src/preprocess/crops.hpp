#pragma once

#include <vector>

#include "framejet/decoder.hpp"
#include "preprocess/region.hpp"

namespace framejet {

/// How an object is shown to a model.
struct Framing {
  Size input;
  Fitting fit = Fit::kStretch;
  float margin = 0;         ///< The share of the object's size that is added on each side.
  bool straighten = false;  ///< Four keypoints are its corners, clockwise from the top left.
  bool two_rows = false;
};

/// One region, or one for each row from the top. None if the box is empty or off the picture.
/// Keypoints that make no proper quadrilateral give way to the box.
std::vector<Region> crop_regions(const Picture& picture, const Object& object,
                                 const Framing& framing);

/// From the model's input to the upright picture, clipped. Objects that lie outside it go.
std::vector<Detection> to_picture(const Region& region, std::vector<Detection> found);
Attribute to_picture(const Region& region, Attribute attribute);

/// The text of both rows as one.
Attribute join_rows(const Attribute& upper, const Attribute& lower);

}  // namespace framejet
