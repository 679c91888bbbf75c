#pragma once

#include <mutex>

#include "cuda/kernel.hpp"
#include "cuda/source.hpp"
#include "framejet/tensor_view.hpp"

namespace framejet {

/// Whether its elements lie in row-major order, without gaps.
bool is_dense(const TensorView& view);

/// Makes dense copies of views on one GPU. Any thread may call it.
class StridedCopier {
 public:
  /// `element` is the view's own, or both are floats. The view may have one axis more than a
  /// tensor. The first copy that needs a kernel compiles it. Returns the bytes that it writes.
  std::int64_t copy(cuda::Stream& stream, const TensorView& from, DataType element, void* to);

  static cuda::Source source();

 private:
  std::mutex mutex_;
  std::optional<cuda::Kernel> kernel_;
};

}  // namespace framejet
