#include "media/decode/surface_pool.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "framejet/error.hpp"

namespace framejet {
namespace {

constexpr int kRowAlignment = 128;
/// Software decoders may read this far past a picture.
constexpr std::size_t kOverreadBytes = 256;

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
  const AVPixFmtDescriptor& format = av::pixel_layout(source.format);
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

/// Freeing GPU memory stalls the device, so buffers at least double when they grow. A folder of
/// mixed sizes then soon stops reallocating.
std::size_t grown(std::size_t present, std::size_t needed) { return std::max(needed, 2 * present); }

}  // namespace

/// The pool's idle surfaces. Frames hold a weak pointer to it, so they may outlive the pool.
struct SurfacePool::FreeList {
  std::mutex mutex;
  std::vector<std::unique_ptr<Surface>> idle;
  std::size_t made = 0;
  std::map<const void*, const Surface*> by_address;  ///< Mapped surfaces, idle or in use.
};

SurfacePool::SurfacePool(const std::shared_ptr<cuda::Gpu>& gpu, bool is_unified)
    : is_unified_(is_unified),
      // High priority, so that inference does not delay the decoder's copies.
      stream_(gpu, cuda::Stream::Priority::kHigh),
      free_list_(std::make_shared<FreeList>()) {
  for (CopySource& copy : copy_sources_) {
    copy.copied = cuda::Event(gpu);
  }
}

SurfacePool::~SurfacePool() {
  try {
    stream_.synchronize();
  } catch (const DeviceError&) {
    return;  // Ignored: waiting on a frame's event reports the same error.
  }
}

void SurfacePool::lend_to(AVCodecContext& decoder) {
  if (is_unified_ && (decoder.codec->capabilities & AV_CODEC_CAP_DR1) != 0) {
    decoder.opaque = this;
    decoder.get_buffer2 = give_buffer;
  }
}

int SurfacePool::give_buffer(AVCodecContext* decoder, AVFrame* frame, int flags) noexcept {
  constexpr auto kUnsupported =
      AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_ALPHA | AV_PIX_FMT_FLAG_HWACCEL;
  if ((av::pixel_layout(frame->format).flags & kUnsupported) != 0) {
    return avcodec_default_get_buffer2(decoder, frame, flags);
  }
  try {
    static_cast<SurfacePool*>(decoder->opaque)->lend_surface(*decoder, *frame);
    return 0;
  } catch (const std::exception&) {
    // Fall back to FFmpeg's buffer; `place` will hit the same error and report it.
    return avcodec_default_get_buffer2(decoder, frame, flags);
  }
}

void SurfacePool::lend_surface(AVCodecContext& decoder, AVFrame& frame) {
  // Some decoders assume that the chroma pitch is exactly half the luma pitch.
  constexpr int kWidthAlignment = 2 * kRowAlignment;
  Size size{frame.width, frame.height};
  int row_alignments[AV_NUM_DATA_POINTERS];
  avcodec_align_dimensions2(&decoder, &size.width, &size.height, row_alignments);
  size.width = FFALIGN(size.width, kWidthAlignment);
  const Packing packing = pack({.format = static_cast<AVPixelFormat>(frame.format), .size = size});

  using Loan = std::shared_ptr<Surface>;
  auto loan = std::make_unique<Loan>(acquire(packing.bytes + kOverreadBytes));
  auto* data = reinterpret_cast<std::uint8_t*>((*loan)->data());
  const auto give_back = [](void* held, std::uint8_t*) { delete static_cast<Loan*>(held); };
  frame.buf[0] = av::allocated(av_buffer_create(data, packing.bytes, give_back, loan.get(), 0));
  std::ignore = loan.release();
  for (int i = 0; i < packing.count; ++i) {
    frame.data[i] = data + packing.planes[i].offset;
    frame.linesize[i] = packing.planes[i].pitch_bytes;
  }
}

const Surface* SurfacePool::surface_of(const AVFrame& frame) const {
  if (!is_unified_ || frame.hw_frames_ctx != nullptr || frame.buf[0] == nullptr) {
    return nullptr;
  }
  const std::scoped_lock lock(free_list_->mutex);
  const auto found = free_list_->by_address.find(frame.buf[0]->data);
  return found != free_list_->by_address.end() ? found->second : nullptr;
}

SurfacePool::Placed SurfacePool::place(const AVFrame& frame) {
  const Planes source = planes_of(frame);
  if (const Surface* lent = surface_of(frame)) {
    const std::shared_ptr<AVFrame> holder = av::FramePtr(av::allocated(av_frame_clone(&frame)));
    last_bytes_ = frame.buf[0]->size + kOverreadBytes;
    return {{holder, lent}, source};
  }
  const Packing packing = pack(source);
  const std::shared_ptr<Surface> surface = acquire(packing.bytes);
  last_bytes_ = packing.bytes;
  const bool on_gpu = frame.hw_frames_ctx != nullptr;

  CopySource& copy = copy_sources_[copy_count_++ % copy_sources_.size()];
  copy.copied.synchronize();
  av::codec_call(av_frame_unref, copy.decoded.get());
  if (on_gpu && av_frame_ref(copy.decoded.get(), &frame) < 0) {
    throw std::bad_alloc();
  }
  const bool is_staged = !on_gpu && !is_unified_;
  if (is_staged && copy.staging.size() < packing.bytes) {
    copy.staging = {stream_.gpu(), grown(copy.staging.size(), packing.bytes)};
  }

  Planes placed{.format = source.format, .size = source.size};
  for (int i = 0; i < packing.count; ++i) {
    const Packing::Plane& plane = packing.planes[i];
    std::byte* target = surface->data() + plane.offset;
    placed.data[i] = reinterpret_cast<const std::uint8_t*>(target);
    placed.pitch_bytes[i] = plane.pitch_bytes;
    if (on_gpu) {
      stream_.copy_rows(target, plane.pitch_bytes, source.data[i], source.pitch_bytes[i],
                        plane.row_bytes, plane.rows);
    } else {
      std::byte* written = is_staged ? copy.staging.data() + plane.offset : target;
      av_image_copy_plane(reinterpret_cast<std::uint8_t*>(written), plane.pitch_bytes,
                          source.data[i], source.pitch_bytes[i], plane.row_bytes, plane.rows);
    }
  }
  if (is_staged) {
    stream_.copy(surface->data(), copy.staging.data(), packing.bytes);
  }
  stream_.record(copy.copied);
  stream_.record(surface->ready);
  return {surface, placed};
}

void SurfacePool::reserve(int count) {
  if (std::exchange(reserved_bytes_, last_bytes_) != last_bytes_) {
    std::vector<std::shared_ptr<Surface>> held_at_once(count);
    std::ranges::generate(held_at_once, [&] { return acquire(last_bytes_); });
  }
}

std::shared_ptr<Surface> SurfacePool::acquire(std::size_t bytes) {
  std::unique_ptr<Surface> surface;
  {
    const std::scoped_lock lock(free_list_->mutex);
    if (free_list_->idle.empty()) {
      free_list_->idle.reserve(++free_list_->made);  // Returning a surface then never allocates.
    } else {
      surface = std::move(free_list_->idle.back());
      free_list_->idle.pop_back();
    }
  }
  if (!surface) {
    surface = std::make_unique<Surface>(Surface{.ready = cuda::Event(stream_.gpu())});
  }
  if (is_unified_ || surface->size() < bytes) {
    // The copy for a frame that was dropped unread may still be running.
    surface->ready.synchronize();
  }
  if (surface->size() < bytes && !is_unified_) {
    surface->own = {stream_.gpu(), grown(surface->size(), bytes)};
  } else if (surface->size() < bytes) {
    const std::scoped_lock lock(free_list_->mutex);
    free_list_->by_address.erase(surface->data());
    surface->mapped = {stream_.gpu(), grown(surface->size(), bytes)};
    free_list_->by_address[surface->data()] = surface.get();
  }
  return {surface.release(), [home = std::weak_ptr(free_list_)](Surface* raw) {
            std::unique_ptr<Surface> returned(raw);
            if (const std::shared_ptr<FreeList> free_list = home.lock()) {
              const std::scoped_lock lock(free_list->mutex);
              free_list->idle.push_back(std::move(returned));
            }
          }};
}

}  // namespace framejet
