#include "engine/sized_engine.hpp"

#include <algorithm>
#include <array>

#include "engine/cpu/host_backend.hpp"
#include "engine/cuda/cuda_backend.hpp"
#include "engine/cuda/output_pool.hpp"
#include "engine/stacking.hpp"
#include "model/model.hpp"
#include "model/shape_ranges.hpp"

namespace framejet {
namespace {

/// Larger batches gain little, and take longer to tune.
constexpr std::int64_t kMaxChosenBatch = 32;

/// The batch size implied by the input shapes `fed`, up to kMaxChosenBatch.
int batch_for(std::span<const TensorInfo> inputs, const InputShapes& fed) {
  std::int64_t batch = 1;
  for (const TensorInfo& input : inputs) {
    const auto shape = fed.find(input.name);
    if (shape != fed.end() && !input.type.shape.empty() && !shape->second.empty()) {
      batch = std::max(batch, shape->second[0] / std::max<std::int64_t>(input.type.shape[0], 1));
    }
  }
  return static_cast<int>(std::min(batch, kMaxChosenBatch));
}

template <typename Run>
void in_pieces(std::int64_t items, std::int64_t max_items, const Interrupt& interrupt, Run run) {
  for (std::int64_t first = 0; first < items; first += max_items) {
    if (first > 0 && interrupt) {
      interrupt();
    }
    run(first, static_cast<int>(std::min(max_items, items - first)));
  }
}

std::int64_t bytes_of(const TensorType& type) {
  return element_count(type.shape) * size_bytes(type.element);
}

}  // namespace

SizedEngine::SizedEngine(EngineContext& context, Model model, const InputShapes& fed)
    : context_(context),
      output_ports_(model.graph.outputs),
      inputs_(declared_ports(model.graph, model.graph.inputs)),
      outputs_and_counts_(declared_ports(model.graph, output_ports_)) {
  outputs_ = outputs_and_counts_;
  outputs_.resize(std::ranges::count(output_ports_, false, &Port::is_count));

  const EngineOptions& options = model.options;
  const std::optional<BatchRange> batches = batch_range(options);
  capacity_ = options.batch.value_or(batches ? batches->largest : batch_for(inputs_, fed));
  if (context.gpu) {
    CudaOptions chosen = cuda_options(model, capacity_);
    chosen.same_kernels = context.batching.has_value();  // Other callers must not affect results.
    auto backend = std::make_unique<CudaBackend>(context.gpu, std::move(model.graph), chosen);
    if (context.batching) {
      backend->capture_ahead();
    }
    cuda_ = backend.get();
    capacity_ = backend->capacity();
    backend_ = std::move(backend);
  } else {
    const bool is_batched = options.batch.value_or(batches ? batches->usual : 1) > 1;
    backend_ =
        make_host_backend(context.device, std::move(model.graph),
                          is_batched ? CpuGoal::kThroughput : CpuGoal::kLatency, options.precision);
  }

  if (context.batching) {
    host_queue_.emplace(capacity_, *context.batching,
                        [this](auto works) { run_host_batch(works); });
    gpu_queue_.emplace(
        capacity_, *context.batching, [this](auto works) { run_gpu_batch(works); },
        [this] { return cuda_->is_busy(); });
  }
}

SizedEngine::~SizedEngine() = default;

std::vector<Tensor> SizedEngine::run(const NamedTensors& inputs, const Interrupt& interrupt) {
  const std::vector<Item> items = split_items(inputs_, inputs);
  std::vector<Item> results(items.size());
  // OpenVINO's streams idle at the end of each batch, so a call is split only if needed.
  const bool needs_pieces = host_queue_ || interrupt || cuda_ != nullptr;
  in_pieces(std::ssize(items), needs_pieces ? capacity_ : std::ssize(items), interrupt,
            [&](std::int64_t first, int count) {
              HostWork work{std::span(items).subspan(first, count),
                            std::span(results).subspan(first, count)};
              if (host_queue_) {
                host_queue_->run(work, count, interrupt);
              } else {
                run_host_batch(std::array{&work});
              }
            });
  for (Item& result : results) {
    result = visible_outputs(output_ports_, std::move(result));
  }
  return stack_items(outputs_, results);
}

void SizedEngine::run_host_batch(std::span<HostWork* const> works) {
  std::vector<Item> items;
  for (const HostWork* work : works) {
    items.insert(items.end(), work->items.begin(), work->items.end());
  }
  std::vector<Item> results = backend_->run(items);
  auto next = results.begin();
  for (const HostWork* work : works) {
    for (Item& result : work->results) {
      result = std::move(*next++);
    }
  }
  ++context_.batches;
  context_.items += std::ssize(items);
}

void SizedEngine::run_on_gpu(const NamedViews& inputs, const AllocateOutputs& allocate,
                             const Interrupt& interrupt) {
  const std::int64_t items = count_items(inputs_, types_of(inputs));
  std::vector<TensorType> types;
  types.reserve(outputs_and_counts_.size());
  for (const TensorInfo& output : outputs_and_counts_) {
    types.push_back(stacked_type(output, std::vector<Shape>(items, output.type.shape)));
  }
  if (outputs_and_counts_.size() == outputs_.size()) {
    enqueue(inputs, items, allocate(types), interrupt);
    return;
  }
  std::vector<GpuTensor> whole;
  std::vector<void*> addresses(types.size());
  whole.reserve(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    addresses[i] =
        whole.emplace_back(context_.pool->take(types[i], output_stream(inputs_, inputs))).data();
  }
  enqueue(inputs, items, addresses, interrupt);
  trim(whole, items, allocate);
}

void SizedEngine::enqueue(const NamedViews& inputs, std::int64_t items,
                          std::span<void* const> outputs, const Interrupt& interrupt) {
  // Only the calling thread may touch the caller's streams, as one may be its per-thread default.
  // One event chains them all, then the backend's stream, and then the caller's streams again.
  std::vector<cuda::Stream> streams;
  streams.push_back(cuda::Stream::borrow(context_.gpu, output_stream(inputs_, inputs)));
  for (const auto& [name, view] : inputs) {
    if (std::ranges::count(streams, view.stream, &cuda::Stream::get) == 0) {
      streams.push_back(cuda::Stream::borrow(context_.gpu, view.stream));
    }
  }
  const cuda::Event event(context_.gpu);
  for (std::size_t i = streams.size(); i-- > 0;) {
    streams[i].record(event);
    if (i > 0) {
      streams[i - 1].wait(event);
    }
  }
  const auto hand_back = [&] {
    for (cuda::Stream& stream : streams) {
      stream.wait(event);
    }
  };

  try {
    in_pieces(items, capacity_, interrupt, [&](std::int64_t first, int count) {
      GpuWork work{count, {}, {}, &event};
      for (const TensorInfo& port : inputs_) {
        work.inputs.push_back(view_of_items(inputs.at(port.name), port.type.shape, first, count));
      }
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        work.outputs.push_back(static_cast<std::byte*>(outputs[i]) +
                               first * bytes_of(outputs_and_counts_[i].type));
      }
      if (gpu_queue_) {
        gpu_queue_->run(work, count, interrupt);
      } else {
        run_gpu_batch(std::array{&work});
      }
    });
  } catch (...) {
    hand_back();  // Batches already queued still write outputs that the caller will free.
    throw;
  }
  hand_back();
}

void SizedEngine::run_gpu_batch(std::span<GpuWork* const> works) {
  context_.copied_bytes += cuda_->enqueue(works);
  ++context_.batches;
  for (const GpuWork* work : works) {
    context_.items += work->items;
  }
}

void SizedEngine::trim(std::span<const GpuTensor> whole, std::int64_t items,
                       const AllocateOutputs& allocate) {
  cuda::Stream stream = cuda::Stream::borrow(context_.gpu, whole[0].stream());
  std::vector<std::vector<Shape>> shapes;
  std::vector<TensorType> types;
  types.reserve(outputs_.size());
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    std::vector<Shape>& filled = shapes.emplace_back(items, outputs_[i].type.shape);
    if (const std::optional<Port::ValidLength>& valid_length = output_ports_[i].valid_length) {
      std::vector<std::int64_t> counts(items);
      stream.copy(counts.data(), whole[valid_length->count].data(), items * sizeof counts[0]);
      stream.synchronize();
      for (std::int64_t item = 0; item < items; ++item) {
        filled[item][valid_length->axis] = counts[item];
      }
    }
    types.push_back(stacked_type(outputs_[i], filled));
  }

  const std::vector<void*> outputs = allocate(types);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const TensorType& room = outputs_[i].type;
    auto* const start = static_cast<std::byte*>(outputs[i]);
    std::byte* next = start;
    for (std::int64_t item = 0; item < items; ++item) {
      const TensorView filled{{room.element, shapes[i][item]},
                              static_cast<std::byte*>(whole[i].data()) + item * bytes_of(room),
                              row_major_strides(room.shape)};
      next += cuda_->copier().copy(stream, filled, room.element, next);
    }
    context_.copied_bytes += next - start;
  }
}

}  // namespace framejet
