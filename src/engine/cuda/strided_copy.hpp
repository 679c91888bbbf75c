#pragma once

#include <mutex>

#include "cuda/kernel.hpp"
#include "cuda/source.hpp"
#include "framejet/tensor_view.hpp"

namespace framejet {

/// Whether the view is row-major and contiguous.
bool is_dense(const TensorView& view);

/// Makes dense copies of views on one GPU. Thread-safe.
class StridedCopier {
 public:
  /// Converts to `element`, which may differ only between float types. The view may have kMaxRank +
  /// 1 axes. The kernel is compiled on first need. Returns the bytes written.
  std::int64_t copy(cuda::Stream& stream, const TensorView& from, DataType element, void* to);

  static cuda::Source source();

 private:
  std::mutex mutex_;
  std::optional<cuda::Kernel> kernel_;
};

}  // namespace framejet
