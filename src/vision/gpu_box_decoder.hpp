#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "cuda/kernel.hpp"
#include "cuda/memory.hpp"
#include "cuda/source.hpp"
#include "vision/box_decoder.hpp"

namespace framejet {

cuda::Source box_decoder_source();

/// A batch of one of a model's outputs in device memory. Each item is dense, and floats are
/// float32.
struct DeviceOutput {
  const void* data = nullptr;
  std::int64_t item_stride = 0;  ///< In elements.
};

/// decode_boxes on a GPU, with the same results up to rounding. Use it on one stream.
class GpuBoxDecoder {
 public:
  GpuBoxDecoder(std::shared_ptr<cuda::Gpu> gpu, BoxRules rules, int max_batch);

  /// Room for one batch's boxes. The kernel writes there itself, so only the boxes that are kept
  /// cross the bus. Each batch in flight needs its own.
  cuda::PinnedBuffer make_results() const;
  /// It neither allocates nor waits, so it can be recorded.
  void enqueue(cuda::Stream& stream, std::span<const DeviceOutput> outputs, int batch,
               const cuda::PinnedBuffer& results) const;
  /// Once the queued work is done.
  std::span<const boxes::Candidate> boxes_of(const cuda::PinnedBuffer& results, int item) const;

 private:
  boxes::Candidate* first_box(const cuda::PinnedBuffer& results) const;

  std::shared_ptr<cuda::Gpu> gpu_;
  BoxRules rules_;
  std::size_t max_batch_;
  cuda::DeviceBuffer wanted_;
  cuda::DeviceBuffer keys_;
  cuda::DeviceBuffer candidates_;
  cuda::Kernel decode_rows_;
  cuda::Kernel select_boxes_;
};

}  // namespace framejet
