#pragma once

#include <memory>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "media/frame.hpp"

namespace framejet {

/// Gives the host a frame's pixels, wherever they lie.
class Downloader {
 public:
  /// `gpu` may be null if all frames are in host memory.
  explicit Downloader(std::shared_ptr<cuda::Gpu> gpu) : gpu_(std::move(gpu)) {}

  /// Valid until the next call, and while the frame lives.
  Picture fetch(const Frame& frame);

 private:
  std::shared_ptr<cuda::Gpu> gpu_;
  cuda::Stream stream_;
  cuda::PinnedBuffer pixels_;
};

}  // namespace framejet
