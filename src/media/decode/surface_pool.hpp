#pragma once

#include <array>
#include <memory>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {

/// Memory for one picture: the GPU's own, or else the host's, which the GPU maps.
struct Surface {
  std::byte* data() const { return own.size() > 0 ? own.data() : mapped.data(); }
  std::size_t size() const { return own.size() + mapped.size(); }

  cuda::DeviceBuffer own;
  cuda::PinnedBuffer mapped;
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

  /// If memory `is_unified`, its surfaces are mapped.
  SurfacePool(const std::shared_ptr<cuda::Gpu>& gpu, bool is_unified);
  SurfacePool(const SurfacePool&) = delete;
  SurfacePool& operator=(const SurfacePool&) = delete;
  ~SurfacePool();

  /// For the decoder too: its output is then ordered before our copy.
  cuda::Stream& stream() { return stream_; }

  /// In unified memory, has a software decoder that is yet to be opened draw straight into
  /// surfaces, if it can.
  void lend_to(AVCodecContext& decoder);

  /// Queues a copy of a software or a CUDA frame, and does not wait for it. One that was drawn into
  /// a surface stays where it is.
  Placed place(const AVFrame& frame);
  /// For the caller to fill through `stream`, and to record its event there.
  std::shared_ptr<Surface> acquire(std::size_t bytes);
  /// Makes room for so many more pictures like the last one placed, whenever their size changes.
  void reserve(int count);

 private:
  struct FreeList;

  /// What a queued copy reads from: pinned memory, or a frame of the hardware decoder.
  struct CopySource {
    cuda::PinnedBuffer staging;
    av::FramePtr decoded = av::make_frame();
    cuda::Event copied;
  };

  static int give_buffer(AVCodecContext* decoder, AVFrame* frame, int flags) noexcept;
  void lend_surface(AVCodecContext& decoder, AVFrame& frame);
  const Surface* surface_of(const AVFrame& frame) const;

  bool is_unified_;
  cuda::Stream stream_;
  std::shared_ptr<FreeList> free_list_;
  std::array<CopySource, 2> copy_sources_;  ///< Used in turn: one fills while the other is copied.
  std::size_t copy_count_ = 0;
  std::size_t last_bytes_ = 0;
  std::size_t reserved_bytes_ = 0;
};

}  // namespace framejet
