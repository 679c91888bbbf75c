#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "framejet/results.hpp"
#include "framejet/tensor.hpp"
#include "media/frame.hpp"

namespace framejet {

namespace cuda {
class Gpu;
}

/// The pixels behind FrameResult::pixels. They start as a reference to the decoded frame, so they
/// are copied only if the caller asks for them or keeps the record. Thread-safe.
class KeptPixels {
 public:
  /// `gpu` is the device that holds the frame, or null.
  KeptPixels(Frame frame, std::shared_ptr<cuda::Gpu> gpu)
      : frame_(std::move(frame)), gpu_(std::move(gpu)) {}

  Tensor rgb();
  /// Copies the pixels to host memory and releases the decoded frame. `rgb` throws any failure.
  void release_frame() noexcept;

 private:
  void copy_to_host();

  std::mutex mutex_;
  Frame frame_;
  std::shared_ptr<cuda::Gpu> gpu_;
  bool is_copy_ = false;
  std::exception_ptr failure_;
};

/// Limits how many decoded frames the caller's records hold: older records are copied to host
/// memory. So a list of records takes no GPU memory and starves no decoder of surfaces.
/// Thread-safe.
class RetainedFrames {
 public:
  ~RetainedFrames() { release_all_but(0); }

  /// Call this for each record that goes to the caller.
  void note(const Record& record);
  /// Releases the frames of all but the latest `left` records.
  void release_all_but(std::size_t left);

 private:
  std::mutex mutex_;
  std::deque<std::weak_ptr<KeptPixels>> retained_;
};

}  // namespace framejet
