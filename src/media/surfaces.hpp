#pragma once

#include <array>
#include <memory>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "media/describe.hpp"

namespace framejet {

/// Device memory for one picture.
struct Surface {
  cuda::DeviceBuffer memory;
  cuda::Event ready;
};

/// Puts one reader's pictures into GPU memory of its own. They take nothing from the decoder while
/// they are held, so no number of them can starve it.
///
/// All writes to a surface go through one stream, so a new picture cannot overtake an old one.
/// Reads are over when a surface returns: its holder keeps it until its work is done.
class SurfacePool {
 public:
  struct Placed {
    /// May outlive the pool, and be released on any thread.
    std::shared_ptr<const Surface> surface;
    Planes planes;
  };

  explicit SurfacePool(const std::shared_ptr<cuda::Gpu>& gpu);
  SurfacePool(const SurfacePool&) = delete;
  SurfacePool& operator=(const SurfacePool&) = delete;
  ~SurfacePool();

  /// For the decoder too: its output is then ordered before our copy.
  cuda::Stream& stream() { return stream_; }

  /// Queues a copy of a software or a CUDA frame, and does not wait for it.
  Placed place(const AVFrame& frame);

 private:
  struct Shelf;

  /// What a queued copy reads from: pinned memory, or a frame of the hardware decoder.
  struct Origin {
    cuda::PinnedBuffer staging;
    av::FramePtr decoded = av::make_frame();
    cuda::Event copied;
  };

  std::shared_ptr<Surface> acquire(std::size_t bytes);

  cuda::Stream stream_;
  std::shared_ptr<Shelf> shelf_;
  std::array<Origin, 2> origins_;  ///< Used in turn: one fills while the other is copied.
  std::size_t turn_ = 0;
};

}  // namespace framejet
