#pragma once

#include <memory>
#include <span>

#include "base/tensor/layout.hpp"
#include "cuda/kernel.hpp"
#include "cuda/memory.hpp"
#include "cuda/source.hpp"
#include "preprocess/sampler.hpp"

namespace framejet {

/// The kernel for an input that lies in `layout`. Only the layout's strides and element type count:
/// its shape may have room for more channels than the port's.
cuda::Source sampler_source(const ImagePort& port, const Layout& layout);

/// Writes regions of pictures in device memory as an engine's input. Use it on one stream.
class GpuSampler {
 public:
  GpuSampler(std::shared_ptr<cuda::Gpu> gpu, const ImagePort& port, const Layout& layout,
             const Preprocessing& preprocessing, int max_batch);

  /// Room for one batch's regions. Each batch in flight needs its own.
  cuda::PinnedBuffer make_table() const;
  /// The entries after `regions` become plain padding.
  void fill_table(const cuda::PinnedBuffer& table, std::span<const Region> regions) const;

  /// Queues the first `batch` entries. The table is read when the work runs, so a recording of it
  /// serves any regions. `input` is aligned to 8 bytes.
  void enqueue(cuda::Stream& stream, const cuda::PinnedBuffer& table, int batch,
               std::byte* input) const;

  /// For regions that are known only on the device: a kernel writes the jobs, and this reads them.
  sampling::Job* jobs() const { return reinterpret_cast<sampling::Job*>(jobs_.data()); }
  void enqueue(cuda::Stream& stream, int batch, std::byte* input) const;

 private:
  std::shared_ptr<cuda::Gpu> gpu_;
  Size size_;
  int channels_;
  ColorOrder color_;
  sampling::Normalization normalization_;
  cuda::DeviceBuffer jobs_;
  cuda::Kernel kernel_;
};

}  // namespace framejet
