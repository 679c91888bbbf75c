#include "sinks/pictures/kept_pixels.hpp"

#include "cascade/cutter.hpp"
#include "framejet/error.hpp"
#include "framejet/frames.hpp"
#include "media/pixels/plain_pictures.hpp"

namespace framejet {

void KeptPixels::copy_to_host() {
  if (std::exchange(is_copy_, true)) {
    return;
  }
  const Frame lent = std::exchange(frame_, {});
  try {
    const Size size = lent.picture.upright_size();
    const Box whole{0, 0, static_cast<float>(size.width), static_cast<float>(size.height)};
    Cutter cutter(std::exchange(gpu_, nullptr), nullptr);
    frame_ = cutter.cut(lent.picture, lent.ready, whole).frame;
    cutter.wait();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void KeptPixels::give_frame_back() noexcept {
  const std::scoped_lock lock(mutex_);
  copy_to_host();
}

Tensor KeptPixels::rgb() {
  std::unique_lock lock(mutex_);
  if (gpu_) {
    copy_to_host();
  }
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  const Frame frame = frame_;
  lock.unlock();  // The reader of the records must not wait for another thread's conversion.
  return to_rgb_tensor(frame.picture);
}

void PixelLoans::note(const Record& record) {
  // A loop still holds one record while it takes the next.
  constexpr std::size_t kMostLent = 2;
  const auto* frame = std::get_if<FrameResult>(&record);
  if (frame == nullptr || !frame->pixels) {
    return;
  }
  {
    const std::scoped_lock lock(mutex_);
    loans_.emplace_back(frame->pixels);
  }
  call_in(kMostLent);
}

void PixelLoans::call_in(std::size_t left) {
  const std::scoped_lock lock(mutex_);
  for (; loans_.size() > left; loans_.pop_front()) {
    if (const std::shared_ptr<KeptPixels> pixels = loans_.front().lock()) {
      pixels->give_frame_back();
    }
  }
}

Tensor pixels_of(const FrameResult& frame) {
  if (!frame.pixels) {
    throw ConfigError("frame {} of '{}' has no pixels: start the run with `pixels` set to true",
                      frame.frame, frame.source);
  }
  return frame.pixels->rgb();
}

}  // namespace framejet
