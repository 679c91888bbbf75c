#pragma once

#include <array>

#include "framejet/tensor.hpp"
#include "preprocess/region.hpp"
#include "preprocess/sampling.cuh"

namespace framejet {

/// PreprocessOptions with nothing left open.
struct Preprocessing {
  ColorOrder color = ColorOrder::kRgb;
  Fitting fit = Fit::kLetterbox;
  float pad = 114;
  float scale = 1;
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> std{1, 1, 1};
};

/// A model's input that takes a picture.
struct ImagePort {
  TensorType type;  ///< Its last three axes are the picture's.
  Size size;
  bool channels_last = false;
  int channels = 3;  ///< Or 1, for grey.
};

/// Throws a ModelError unless `type` is one float or uint8 picture of three channels or of one.
ImagePort image_port(const TensorType& type);

sampling::Job make_sampling_job(const Region& region, ColorOrder color, int channels = 3);
sampling::Normalization make_normalization(const Preprocessing& preprocessing);

/// Fills `input`, of the port's shape in float32, float16 or uint8, from a picture in host memory.
void sample(const Region& region, const ImagePort& port, const Preprocessing& preprocessing,
            Tensor& input);

}  // namespace framejet
