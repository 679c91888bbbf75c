#pragma once

// Between frames and plain arrays of bytes.

#include <functional>
#include <memory>

#include "framejet/tensor_view.hpp"
#include "media/reader.hpp"

namespace framejet {

namespace cuda {
class Stream;
}
class FrameUploader;

/// A view of height x width x 1 or 3 bytes, which has its strides.
struct ArrayPicture {
  TensorView view;
  ColorOrder color = ColorOrder::kRgb;
};

/// Finds the axes of an array that a user calls a picture, and leaves out its alpha. Throws a
/// ConfigError with the bare cause.
ArrayPicture as_picture(const TensorView& array, ColorOrder color);

/// Upright, as height x width x 3. The picture lies in host memory.
Tensor to_rgb_tensor(const Picture& picture);

/// Makes frames from copies of plain pictures, on one thread at a time.
class PictureCopier {
 public:
  /// Queues a dense copy of a view on a GPU.
  using CopyOnGpu = std::function<void(cuda::Stream&, const TensorView& from, void* to)>;

  PictureCopier(const ReadOptions& options, CopyOnGpu copy_on_gpu);
  ~PictureCopier();

  /// Throws a ConfigError with the bare cause for a picture on a GPU that the frames are not on.
  void check_device(const ArrayPicture& picture) const;
  /// It keeps to the order of the view's stream.
  Frame copy(const ArrayPicture& picture);

 private:
  Frame copy_from_host(const ArrayPicture& picture);
  Frame copy_within_gpu(const ArrayPicture& picture);

  std::shared_ptr<cuda::Gpu> gpu_;
  CopyOnGpu copy_on_gpu_;
  std::unique_ptr<FrameUploader> uploader_;
};

}  // namespace framejet
