#pragma once

#include <memory>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "media/frame.hpp"

namespace framejet {

/// The way from a frame to the pixels of any picture output. It copies GPU frames to pinned host
/// memory, and fills in a covered frame's areas. Other host frames are returned without a copy.
class Downloader {
 public:
  /// `gpu` may be null if all frames are in host memory.
  explicit Downloader(std::shared_ptr<cuda::Gpu> gpu) : gpu_(std::move(gpu)) {}

  /// The result is valid until the next call, and only while the frame lives.
  Picture fetch(const Frame& frame);

 private:
  Picture to_host(const Frame& frame);

  std::shared_ptr<cuda::Gpu> gpu_;
  cuda::Stream stream_;
  cuda::Event copied_;
  cuda::PinnedBuffer pixels_;
  std::vector<std::uint8_t> covered_pixels_;
};

}  // namespace framejet
