#pragma once

#include <memory>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "media/frame.hpp"

namespace framejet {

/// Copies GPU frames to pinned host memory. Host frames are returned without a copy.
class Downloader {
 public:
  /// `gpu` may be null if all frames are in host memory.
  explicit Downloader(std::shared_ptr<cuda::Gpu> gpu) : gpu_(std::move(gpu)) {}

  /// The result is valid until the next call, and only while the frame lives.
  Picture fetch(const Frame& frame);

 private:
  std::shared_ptr<cuda::Gpu> gpu_;
  cuda::Stream stream_;
  cuda::PinnedBuffer pixels_;
};

}  // namespace framejet
