#pragma once

#include <memory>

#include "cuda/stream.hpp"
#include "media/frame.hpp"
#include "preprocess/region.hpp"

namespace framejet {

/// A copy of a part of a picture, which owns its pixels.
struct CropCopy {
  Frame frame;
  // Its corner in the upright original.
  int left = 0;
  int top = 0;

  /// A region of the original, read from this copy. What lies outside it becomes padding.
  Region redirect(Region region) const;
};

/// The pixels of its upright picture that a region reads.
Box source_bounds(const Region& region);

/// Copies parts of pictures, for work that outlives its frame or runs on another device. Device
/// memory comes from a pool, so a steady run allocates none. One thread at a time may use it.
class CropCopier {
 public:
  /// Null stands for host memory.
  CropCopier(const std::shared_ptr<cuda::Gpu>& from, std::shared_ptr<cuda::Gpu> to);

  /// At least `area` of the upright picture. Keep the original until `wait` has returned.
  CropCopy crop(const Picture& picture, const cuda::Event* ready, const Box& area);
  void wait();

  std::int64_t bytes_to_host() const { return bytes_to_host_; }

 private:
  struct Block;
  struct Pool;

  std::shared_ptr<Block> acquire(std::size_t bytes);

  std::shared_ptr<cuda::Gpu> to_;
  std::shared_ptr<cuda::Gpu> copy_gpu_;  ///< Null if all is in host memory.
  cuda::Stream stream_;                  ///< Made when it is first needed.
  bool is_copying_ = false;
  std::shared_ptr<Pool> pool_;
  std::int64_t bytes_to_host_ = 0;
};

}  // namespace framejet
