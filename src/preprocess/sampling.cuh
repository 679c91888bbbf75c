#pragma once

// The sampler's arithmetic, shared by the CPU and the GPU: bilinear interpolation with half-pixel
// centres and clamped edges. Each plane is interpolated at its own resolution, with centred chroma
// as in libjpeg and FFmpeg's converter, and colour is converted afterwards.

namespace framejet::sampling {

struct Plane {
  const unsigned char* data;
  int pitch_bytes;
  int step_bytes;
};

/// A plane's resolution along one axis.
struct Extent {
  int samples;
  float per_pixel;
};

/// A Region in the form that the kernel reads. A zeroed Job reads no pixels and gives only padding.
struct alignas(16) Job {
  Plane planes[3];
  Extent luma[2];    ///< The first plane's x and y axes.
  Extent chroma[2];  ///< The same for the two chroma planes.
  int sample_bytes;
  int left, top, right, bottom;  ///< The model's input is padding outside this rectangle.
  float to_stored[3][3];
  float to_color[3][4];  ///< Colour matrix, with rows in the model's channel order.
};

/// A channel's value is `pixel * gain + bias`.
struct Normalization {
  float gain[3];
  float bias[3];
  float pad;
};

/// A linear interpolation between two neighbouring samples. `weight` is that of the second.
struct Tap {
  int first;
  int second;
  float weight;
};

inline float clamp(float value, float most) {
  const float positive = value > 0 ? value : 0;
  return positive < most ? positive : most;
}

inline float blend(float first, float second, float weight) {
  return first + (second - first) * weight;
}

inline bool within(float position, const Extent& luma) {
  return position >= 0 && position <= static_cast<float>(luma.samples);
}

inline Tap tap_at(float position, const Extent& extent) {
  const int last = extent.samples - 1;
  const float index = clamp(position * extent.per_pixel - 0.5F, static_cast<float>(last));
  const int first = static_cast<int>(index);
  return {first, first < last ? first + 1 : last, index - static_cast<float>(first)};
}

template <typename Sample>
float load(const unsigned char* address) {
  return static_cast<float>(*reinterpret_cast<const Sample*>(address));
}

template <typename Sample>
float interpolate(const Plane& plane, const Tap& x, const Tap& y) {
  const auto along = [&](int row) {
    const int start = row * plane.pitch_bytes;
    return blend(load<Sample>(plane.data + (start + x.first * plane.step_bytes)),
                 load<Sample>(plane.data + (start + x.second * plane.step_bytes)), x.weight);
  };
  return blend(along(y.first), along(y.second), y.weight);
}

/// Applies one row of the colour matrix, and clamps to 0..255.
inline float color_of(const float (&row)[4], float first, float second, float third) {
  return clamp(row[0] * first + row[1] * second + row[2] * third + row[3], 255);
}

inline float normalised(const Normalization& normalization, int channel, float pixel) {
  return pixel * normalization.gain[channel] + normalization.bias[channel];
}

inline unsigned char to_byte(float value) {
  return static_cast<unsigned char>(clamp(value + 0.5F, 255));
}

struct SamplePoint {
  float u, v;
};

/// Where the centre of pixel (x, y) of the model's input lies in the stored picture.
inline SamplePoint position_of(const Job& job, int x, int y) {
  const auto project = [&](const float(&row)[3]) {
    return row[0] * (static_cast<float>(x) + 0.5F) + row[1] * (static_cast<float>(y) + 0.5F) +
           row[2];
  };
  const float perspective = 1 / project(job.to_stored[2]);
  return {project(job.to_stored[0]) * perspective, project(job.to_stored[1]) * perspective};
}

struct Pixel {
  float channels[3];
};

/// Pixel (x, y) of the model's input, before normalisation. The code has no branch, so that a GPU
/// thread keeps several pixels' loads in flight: padding is sampled too, and then discarded.
template <typename Sample>
Pixel sample_pixel(const Job& job, int x, int y, float pad) {
  const auto [u, v] = position_of(job, x, y);
  const Tap chroma_x = tap_at(u, job.chroma[0]);
  const Tap chroma_y = tap_at(v, job.chroma[1]);
  const float first =
      interpolate<Sample>(job.planes[0], tap_at(u, job.luma[0]), tap_at(v, job.luma[1]));
  const float second = interpolate<Sample>(job.planes[1], chroma_x, chroma_y);
  const float third = interpolate<Sample>(job.planes[2], chroma_x, chroma_y);
  const bool shown = x >= job.left && x < job.right && y >= job.top && y < job.bottom &&
                     within(u, job.luma[0]) && within(v, job.luma[1]);
  Pixel pixel{};
  for (int channel = 0; channel < 3; ++channel) {
    const float color = color_of(job.to_color[channel], first, second, third);
    pixel.channels[channel] = shown ? color : pad;
  }
  return pixel;
}

}  // namespace framejet::sampling
