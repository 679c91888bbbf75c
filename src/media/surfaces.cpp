#include "media/surfaces.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "framejet/error.hpp"

namespace framejet {
namespace {

/// Where the planes lie in one block of memory.
struct Packing {
  struct Plane {
    std::size_t offset = 0;
    int pitch_bytes = 0;
    int row_bytes = 0;
    int rows = 0;
  };

  std::array<Plane, 4> planes;
  int count = 0;
  std::size_t bytes = 0;
};

Packing pack(const Planes& source) {
  constexpr int kRowAlignment = 128;
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(source.format);
  Packing packing;
  for (int i = 0; i < std::min<int>(format.nb_components, 3); ++i) {
    packing.count = std::max(packing.count, format.comp[i].plane + 1);
  }
  for (int i = 0; i < packing.count; ++i) {
    Packing::Plane& plane = packing.planes[i];
    plane.offset = packing.bytes;
    plane.row_bytes = av_image_get_linesize(source.format, source.size.width, i);
    plane.pitch_bytes = FFALIGN(plane.row_bytes, kRowAlignment);
    plane.rows = AV_CEIL_RSHIFT(source.size.height, i > 0 ? format.log2_chroma_h : 0);
    packing.bytes += static_cast<std::size_t>(plane.pitch_bytes) * plane.rows;
  }
  return packing;
}

/// Freeing stalls the whole GPU, so memory that proved too small at least doubles: a folder of
/// mixed sizes soon stops allocating.
std::size_t grown(std::size_t present, std::size_t needed) { return std::max(needed, 2 * present); }

}  // namespace

/// The surfaces that nobody holds.
struct SurfacePool::Shelf {
  std::mutex mutex;
  std::vector<std::unique_ptr<Surface>> idle;
  std::size_t made = 0;
};

SurfacePool::SurfacePool(const std::shared_ptr<cuda::Gpu>& gpu)
    // A busy network must not keep the decoders waiting.
    : stream_(gpu, cuda::Stream::Priority::kHigh), shelf_(std::make_shared<Shelf>()) {
  for (Origin& origin : origins_) {
    origin.copied = cuda::Event(gpu);
  }
}

SurfacePool::~SurfacePool() {
  try {
    stream_.synchronize();
  } catch (const DeviceError&) {
    return;  // Whoever waits for a frame's event gets the same error.
  }
}

SurfacePool::Placed SurfacePool::place(const AVFrame& frame) {
  const Planes source = planes_of(frame);
  const Packing packing = pack(source);
  const std::shared_ptr<Surface> surface = acquire(packing.bytes);
  const bool on_gpu = frame.hw_frames_ctx != nullptr;

  Origin& origin = origins_[turn_++ % origins_.size()];
  origin.copied.synchronize();
  av::codec_call(av_frame_unref, origin.decoded.get());
  if (on_gpu && av_frame_ref(origin.decoded.get(), &frame) < 0) {
    throw std::bad_alloc();
  }
  if (!on_gpu && origin.staging.size() < packing.bytes) {
    origin.staging = {stream_.gpu(), grown(origin.staging.size(), packing.bytes)};
  }

  Planes placed{.format = source.format, .size = source.size};
  for (int i = 0; i < packing.count; ++i) {
    const Packing::Plane& plane = packing.planes[i];
    std::byte* target = surface->memory.data() + plane.offset;
    placed.data[i] = reinterpret_cast<const std::uint8_t*>(target);
    placed.pitch_bytes[i] = plane.pitch_bytes;
    if (on_gpu) {
      stream_.copy_rows(target, plane.pitch_bytes, source.data[i], source.pitch_bytes[i],
                        plane.row_bytes, plane.rows);
    } else {
      av_image_copy_plane(reinterpret_cast<std::uint8_t*>(origin.staging.data() + plane.offset),
                          plane.pitch_bytes, source.data[i], source.pitch_bytes[i], plane.row_bytes,
                          plane.rows);
    }
  }
  if (!on_gpu) {
    stream_.copy(surface->memory.data(), origin.staging.data(), packing.bytes);
  }
  stream_.record(origin.copied);
  stream_.record(surface->ready);
  return {surface, placed};
}

std::shared_ptr<Surface> SurfacePool::acquire(std::size_t bytes) {
  std::unique_ptr<Surface> surface;
  {
    const std::scoped_lock lock(shelf_->mutex);
    if (shelf_->idle.empty()) {
      shelf_->idle.reserve(++shelf_->made);  // So that giving back cannot fail.
    } else {
      surface = std::move(shelf_->idle.back());
      shelf_->idle.pop_back();
    }
  }
  if (!surface) {
    surface = std::make_unique<Surface>(Surface{.ready = cuda::Event(stream_.gpu())});
  }
  if (surface->memory.size() < bytes) {
    surface->ready.synchronize();  // A frame that was dropped unread may still be arriving.
    surface->memory = {stream_.gpu(), grown(surface->memory.size(), bytes)};
  }
  return {surface.release(), [home = std::weak_ptr(shelf_)](Surface* raw) {
            std::unique_ptr<Surface> returned(raw);
            if (const std::shared_ptr<Shelf> shelf = home.lock()) {
              const std::scoped_lock lock(shelf->mutex);
              shelf->idle.push_back(std::move(returned));
            }
          }};
}

}  // namespace framejet
