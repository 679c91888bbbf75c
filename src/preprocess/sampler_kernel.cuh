#pragma once

// The sampler's kernel. sampler_source() generates the `struct Config` that it needs.

#include "preprocess/sampling.cuh"

namespace framejet::sampling {

using Element = Config::Element;

inline unsigned short half_bits(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

inline void store(float* to, float value) { *to = value; }
inline void store(unsigned short* to, float value) { *to = half_bits(value); }
inline void store(unsigned char* to, float value) { *to = to_byte(value); }

inline void store_pixel(Element* to, const Pixel& pixel, const Normalization& normalization) {
  const auto value = [&](int channel) {
    return channel < Config::kChannels ? normalised(normalization, channel, pixel.channels[channel])
                                       : 0;
  };
  if constexpr (Config::kFourHalves) {
    const unsigned second = half_bits(value(1));
    *reinterpret_cast<uint2*>(to) = uint2{half_bits(value(0)) | second << 16, half_bits(value(2))};
  } else {
#pragma unroll
    for (int channel = 0; channel < Config::kChannels; ++channel) {
      store(to + channel * Config::kChannelStride, value(channel));
    }
  }
}

using Column = Pixel[Config::kRowsPerThread];

template <typename Sample>
void sample_column(const Job& job, int x, int top, float pad, Column& pixels) {
#pragma unroll
  for (int i = 0; i < Config::kRowsPerThread; ++i) {
    pixels[i] = sample_pixel<Sample>(job, x, top + i, pad);
  }
}

/// Each thread computes a short column of pixels, so that it loads its Job once and a warp's stores
/// are contiguous. blockIdx.z is the batch item.
extern "C" __global__ void sample(const Job* __restrict__ jobs, Normalization normalization,
                                  Element* input) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int top = (blockIdx.y * blockDim.y + threadIdx.y) * Config::kRowsPerThread;
  if (x >= Config::kWidth) {
    return;
  }
  const Job& job = jobs[blockIdx.z];
  Column pixels;
  if (x < job.left || x >= job.right || top + Config::kRowsPerThread <= job.top ||
      top >= job.bottom) {
#pragma unroll
    for (Pixel& pixel : pixels) {
      pixel = {{normalization.pad, normalization.pad, normalization.pad}};
    }
  } else if (job.sample_bytes == 2) {
    sample_column<unsigned short>(job, x, top, normalization.pad, pixels);
  } else {
    sample_column<unsigned char>(job, x, top, normalization.pad, pixels);
  }
  Element* to = input + blockIdx.z * Config::kItemStride + x * Config::kPixelStride;
#pragma unroll
  for (int i = 0; i < Config::kRowsPerThread; ++i) {
    if (top + i < Config::kHeight) {
      store_pixel(to + (top + i) * Config::kRowStride, pixels[i], normalization);
    }
  }
}

}  // namespace framejet::sampling
