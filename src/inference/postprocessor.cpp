#include "inference/postprocessor.hpp"

namespace framejet {
namespace {

/// Copies whole outputs to the host, one output's batch after another.
class CopyingPostprocessor final : public GpuPostprocessor {
 public:
  CopyingPostprocessor(const Postprocessor& host, const ResultFilter& filter, GpuOutputs outputs)
      : host_(host), filter_(filter), outputs_(std::move(outputs)) {}

  cuda::PinnedBuffer make_results() const override {
    return {outputs_.gpu, static_cast<std::size_t>(bytes_of_all(outputs_.max_batch))};
  }

  void enqueue(cuda::Stream& stream, int batch, const cuda::PinnedBuffer& results) const override {
    std::byte* to = results.data();
    for (const DeviceOutput& output : outputs_.tensors) {
      stream.copy(to, output.data, bytes_of(output, batch));
      to += bytes_of(output, outputs_.max_batch);
    }
  }

  InferenceResult read(const cuda::PinnedBuffer& results, int item) const override {
    std::vector<Tensor> tensors;
    tensors.reserve(outputs_.tensors.size());
    const std::byte* from = results.data();
    for (const DeviceOutput& output : outputs_.tensors) {
      const std::byte* end = from + bytes_of(output, item + 1);
      tensors.push_back(Tensor::from_bytes(output.type, {end - bytes_of(output, 1), end}));
      from += bytes_of(output, outputs_.max_batch);
    }
    return host_.run(filter_, outputs_.trim(std::move(tensors)));
  }

  std::int64_t bytes_written(const cuda::PinnedBuffer& /*results*/, int batch) const override {
    return bytes_of_all(batch);
  }

 private:
  /// The last item has no padding after it.
  static std::int64_t bytes_of(const DeviceOutput& output, int batch) {
    return ((batch - 1) * output.item_stride + element_count(output.type.shape)) *
           size_bytes(output.type.element);
  }

  std::int64_t bytes_of_all(int batch) const {
    std::int64_t bytes = 0;
    for (const DeviceOutput& output : outputs_.tensors) {
      bytes += bytes_of(output, batch);
    }
    return bytes;
  }

  const Postprocessor& host_;
  const ResultFilter& filter_;
  GpuOutputs outputs_;
};

}  // namespace

std::unique_ptr<GpuPostprocessor> Postprocessor::on_gpu(const ResultFilter& filter,
                                                        GpuOutputs outputs) const {
  return std::make_unique<CopyingPostprocessor>(*this, filter, std::move(outputs));
}

cuda::DeviceBuffer upload_flags(const std::shared_ptr<cuda::Gpu>& gpu,
                                std::span<const unsigned char> flags) {
  if (flags.empty()) {
    return {};
  }
  cuda::DeviceBuffer memory(gpu, flags.size());
  cuda::Stream stream(gpu);
  stream.copy(memory.data(), flags.data(), flags.size());
  stream.synchronize();
  return memory;
}

}  // namespace framejet
