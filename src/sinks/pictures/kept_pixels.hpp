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

/// A record's picture. At first it is the run's own frame, so a record that is never asked for its
/// pixels costs no copy. Any thread may call it.
class KeptPixels {
 public:
  /// `gpu` is where the frame lies.
  KeptPixels(Frame frame, std::shared_ptr<cuda::Gpu> gpu)
      : frame_(std::move(frame)), gpu_(std::move(gpu)) {}

  Tensor rgb();
  /// Takes a copy in host memory, and gives the frame back. If that fails, `rgb` says so.
  void release_frame() noexcept;

 private:
  void copy_to_host();

  std::mutex mutex_;
  Frame frame_;
  std::shared_ptr<cuda::Gpu> gpu_;
  bool is_copy_ = false;
  std::exception_ptr failure_;
};

/// Bounds the frames that the caller's records hold: any but the latest gives its frame back. So a
/// list of records takes no GPU memory, and starves no decoder. Any thread may call it.
class RetainedFrames {
 public:
  RetainedFrames() = default;
  RetainedFrames(const RetainedFrames&) = delete;
  RetainedFrames& operator=(const RetainedFrames&) = delete;
  ~RetainedFrames() { release_all_but(0); }

  /// For each record that goes to the caller.
  void note(const Record& record);
  /// All but so many of the latest.
  void release_all_but(std::size_t left);

 private:
  std::mutex mutex_;
  std::deque<std::weak_ptr<KeptPixels>> retained_;
};

}  // namespace framejet
