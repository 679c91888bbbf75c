#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/source.hpp"
#include "cuda/stream.hpp"
#include "tasks/decoding.hpp"

namespace framejet {

/// The kernels of every decoding. They take all shapes as arguments.
cuda::Source decoder_source();

/// A batch of one of a model's outputs in device memory. Each item is dense, and floats are
/// float32.
struct DeviceOutput {
  const std::byte* data = nullptr;
  std::int64_t item_stride = 0;  ///< In elements.
  TensorType type;
  /// For boxes: a flag for each row of each item, if only some are filled in.
  const unsigned char* filled_rows = nullptr;
};

/// `decode` for outputs on a GPU, with the same results up to rounding. Kernels write what they
/// keep straight to the host, so nothing else crosses the bus. Use it on one stream.
class GpuDecoder {
 public:
  virtual ~GpuDecoder() = default;

  /// Room for one batch's results. Each batch in flight needs its own.
  virtual cuda::PinnedBuffer make_results() const = 0;
  /// It neither allocates nor waits, so it can be recorded.
  virtual void enqueue(cuda::Stream& stream, int batch,
                       const cuda::PinnedBuffer& results) const = 0;

  // Once the queued work is done:
  virtual Decoded read(const cuda::PinnedBuffer& results, int item) const = 0;
  virtual std::int64_t bytes_written(const cuda::PinnedBuffer& results, int batch) const = 0;
};

/// What a user's decoder sees of one item's outputs.
using ShowOutputs = std::function<std::vector<Tensor>(std::vector<Tensor>)>;

std::unique_ptr<GpuDecoder> make_gpu_decoder(const std::shared_ptr<cuda::Gpu>& gpu,
                                             const Decoding& decoding,
                                             std::vector<DeviceOutput> outputs, int max_batch,
                                             ShowOutputs show = std::identity());

}  // namespace framejet
