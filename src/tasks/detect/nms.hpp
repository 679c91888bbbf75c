#pragma once

#include "cuda/source.hpp"
#include "inference/postprocessor.hpp"
#include "tasks/detect/boxes.cuh"

namespace framejet {

/// A detector's postprocessing: the score threshold, top-k and non-maximum suppression (NMS).
/// Boxes come by descending score, and among equal scores by row.
class NmsPostprocessor final : public Postprocessor {
 public:
  explicit NmsPostprocessor(const boxes::Head& head) : head_(head) {}

  /// The filter may admit more classes than the model names, if the model outputs class numbers.
  boxes::Head head(const ResultFilter& filter) const {
    boxes::Head head = head_;
    head.classes = static_cast<int>(filter.wanted.size());
    return head;
  }
  float iou(const ResultFilter& filter) const { return head_.has_duplicates ? filter.iou : 1; }

  InferenceResult run(const ResultFilter& filter, std::span<const Tensor> outputs) const override;
  std::unique_ptr<GpuPostprocessor> on_gpu(const ResultFilter& filter,
                                           GpuOutputs outputs) const override;

 private:
  boxes::Head head_;
};

cuda::Source nms_kernels();

}  // namespace framejet
