#pragma once

#include <string>

#include "framejet/preprocess.hpp"
#include "framejet/tensor.hpp"

namespace framejet {

/// An image file, upright, as a model's `input`: one picture of three channels, first or last. It
/// is sampled as a pipeline does it. What `options` leave empty means RGB, stretched, with black
/// padding and values from 0 to 255. Throws SourceError, or ModelError if `input` is no picture.
Tensor read_image(const std::string& path, const TensorType& input,
                  const PreprocessOptions& options = {});

}  // namespace framejet
