#include <algorithm>
#include <map>
#include <mutex>

#include "cuda/memory.hpp"
#include "engine/cuda_engine.hpp"

namespace framejet {
namespace {

std::size_t item_bytes(const Binding& binding) {
  return binding.layout.item_stride * size_bytes(binding.layout.element);
}

class CudaBackend : public Backend {
 public:
  CudaBackend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph, const CudaOptions& options)
      : engine_(gpu, std::move(graph), options), capacity_(engine_.batches().back()), stream_(gpu) {
    std::size_t largest = 0;
    for (const std::span<const Binding> bindings : {engine_.inputs(), engine_.outputs()}) {
      for (const Binding& binding : bindings) {
        largest = std::max(largest, item_bytes(binding));
      }
    }
    staging_ = cuda::PinnedBuffer(gpu, largest * capacity_);
  }

  std::vector<Item> run(std::span<const Item> items) override {
    const std::scoped_lock lock(mutex_);
    std::vector<Item> results(items.size());
    for (std::size_t first = 0; first < items.size(); first += capacity_) {
      const std::size_t batch = std::min(capacity_, items.size() - first);
      write_inputs(items.subspan(first, batch));
      recording_for(static_cast<int>(batch)).replay(stream_);
      read_outputs(std::span(results).subspan(first, batch));
    }
    return results;
  }

 private:
  void write_inputs(std::span<const Item> items) {
    for (std::size_t port = 0; port < engine_.inputs().size(); ++port) {
      const Binding& input = engine_.inputs()[port];
      const std::size_t bytes = items.size() * item_bytes(input);
      std::fill_n(staging_.data(), bytes, std::byte{0});  // For the gaps of a native layout.
      for (std::size_t i = 0; i < items.size(); ++i) {
        scatter(items[i][port], input.layout, staging_.data() + i * item_bytes(input));
      }
      stream_.copy(input.data, staging_.data(), bytes);
      stream_.synchronize();
    }
  }

  void read_outputs(std::span<Item> results) {
    for (const Binding& output : engine_.outputs()) {
      stream_.copy(staging_.data(), output.data, results.size() * item_bytes(output));
      stream_.synchronize();
      for (std::size_t i = 0; i < results.size(); ++i) {
        results[i].push_back(
            Tensor::from_bytes({output.layout.element, output.layout.shape},
                               {staging_.data() + i * item_bytes(output), item_bytes(output)}));
      }
    }
  }

  const cuda::Recording& recording_for(int batch) {
    return recordings_.try_emplace(batch, stream_, [&] { engine_.enqueue(stream_, batch); })
        .first->second;
  }

  CudaEngine engine_;
  std::size_t capacity_;
  std::mutex mutex_;
  cuda::Stream stream_;
  cuda::PinnedBuffer staging_;
  std::map<int, cuda::Recording> recordings_;  ///< By batch size.
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                           const CudaOptions& options) {
  return std::make_unique<CudaBackend>(gpu, std::move(graph), options);
}

}  // namespace framejet
