#include "engine/cuda/cuda_backend.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "engine/cuda/movable_run.hpp"

namespace framejet {

CudaBackend::CudaBackend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                         const CudaOptions& options)
    : guard_(gpu, std::move(graph), options),
      capacity_(engine().batches().back()),
      stream_(gpu),
      last_batch_(gpu) {
  std::size_t largest = 0;
  for (const std::span<const Binding> bindings : {engine().inputs(), engine().outputs()}) {
    for (const Binding& binding : bindings) {
      largest = std::max(largest, binding.item_bytes());
    }
  }
  staging_ = cuda::PinnedBuffer(gpu, largest * capacity_);
}

CudaBackend::~CudaBackend() {
  try {
    stream_.synchronize();
  } catch (const std::exception& error) {
    log::debug("{}", error.what());
  }
}

void CudaBackend::capture_ahead() {
  constexpr int kMaxSizes = 32;
  const std::scoped_lock lock(mutex_);
  for (int batch = 1; batch <= capacity(); ++batch) {
    if (batch <= kMaxSizes || batch == capacity()) {
      cuda_graph_for(batch);
      movable_run_for(batch);
    }
  }
}

std::vector<Item> CudaBackend::run(std::span<const Item> items) {
  const std::scoped_lock lock(mutex_);
  widen_after_unawaited_batches();
  std::vector<Item> results(items.size());
  for (std::size_t first = 0; first < items.size(); first += capacity_) {
    const int batch = static_cast<int>(std::min(capacity_, items.size() - first));
    do {
      write_inputs(items.subspan(first, batch));
      cuda_graph_for(batch).replay(stream_);
      read_outputs(std::span(results).subspan(first, batch));
    } while (widen_after(batch));
  }
  return results;
}

std::int64_t CudaBackend::enqueue(std::span<GpuWork* const> works) {
  const std::scoped_lock lock(mutex_);
  int batch = 0;
  for (const GpuWork* work : works) {
    batch += work->items;
  }
  widen_after_unawaited_batches();
  movable_run_for(batch);
  for (const GpuWork* work : works) {
    stream_.wait(*work->event);
  }
  const std::int64_t copied_bytes = launch(works, batch, /*copies_inputs=*/false);
  if (std::exchange(has_awaited_batch_, true)) {
    has_unawaited_batches_ = true;
  } else if (stream_.synchronize(); engine().has_overflowed(batch)) {
    do {  // Rerun with copied inputs: OverflowGuard reads them from the arena.
      launch(works, batch, /*copies_inputs=*/true);
      stream_.synchronize();
    } while (widen_after(batch));
  }

  stream_.record(last_batch_);
  hold_inputs(works);
  for (const GpuWork* work : works) {
    stream_.record(*work->event);
  }
  return copied_bytes;
}

std::int64_t CudaBackend::launch(std::span<GpuWork* const> works, int batch, bool copies_inputs) {
  MovableRun& run = movable_run_for(batch);
  // A kernel addresses all items from one pointer, so several callers' tensors go via the arena.
  std::vector<const std::byte*> addresses;
  const auto place_next = [&](const Binding& port, const void* own, bool fits) {
    const bool is_in_place = works.size() == 1 && fits && run.can_move(addresses.size(), own);
    addresses.push_back(is_in_place ? static_cast<const std::byte*>(own) : port.data);
    return is_in_place;
  };
  std::int64_t copied_bytes = 0;
  for (std::size_t i = 0; i < engine().inputs().size(); ++i) {
    const Binding& port = engine().inputs()[i];
    const TensorView& own = works[0]->inputs[i];
    if (!place_next(port, own.data,
                    !copies_inputs && own.type.element == port.layout.element && is_dense(own))) {
      std::byte* next = port.data;
      for (const GpuWork* work : works) {
        next += copier_.copy(stream_, work->inputs[i], port.layout.element, next);
      }
      copied_bytes += next - port.data;
    }
  }
  std::vector<std::size_t> outputs_in_arena;
  for (std::size_t i = 0; i < engine().outputs().size(); ++i) {
    if (!place_next(engine().outputs()[i], works[0]->outputs[i], true)) {
      outputs_in_arena.push_back(i);
    }
  }
  run.enqueue(stream_, addresses);
  for (const std::size_t i : outputs_in_arena) {
    const Binding& port = engine().outputs()[i];
    const std::byte* next = port.data;
    for (const GpuWork* work : works) {
      stream_.copy(work->outputs[i], next, work->items * port.item_bytes());
      next += work->items * port.item_bytes();
    }
    copied_bytes += next - port.data;
  }
  return copied_bytes;
}

bool CudaBackend::widen_after(int batch) {
  const bool widens = engine().has_overflowed(batch) && guard_.widen(engine(), batch);
  guard_.clear();
  if (widens) {
    drop_engine();
  }
  return widens;
}

void CudaBackend::widen_after_unawaited_batches() {
  if (has_unawaited_batches_ && engine().has_overflowed(capacity())) {
    log::error(
        "{}: an earlier call on GPU tensors met values that are not finite in FP16, so its outputs "
        "are wrong; later calls run in FP32",
        guard_.options().model_name);
    stream_.synchronize();
    guard_.clear();
    guard_.widen_all(engine());
    drop_engine();
  }
}

CudaEngine& CudaBackend::engine() {
  if (!engine_) {
    engine_ = std::make_unique<CudaEngine>(guard_.gpu(), guard_.take_graph(), guard_.options());
  }
  return *engine_;
}

void CudaBackend::drop_engine() {
  cuda_graphs_.clear();
  movable_runs_.clear();
  engine_.reset();
}

void CudaBackend::write_inputs(std::span<const Item> items) {
  for (std::size_t port = 0; port < engine().inputs().size(); ++port) {
    const Binding& input = engine().inputs()[port];
    const std::size_t bytes = items.size() * input.item_bytes();
    std::fill_n(staging_.data(), bytes, std::byte{0});  // A native layout's padding must be zero.
    for (std::size_t i = 0; i < items.size(); ++i) {
      scatter(items[i][port], input.layout, staging_.data() + i * input.item_bytes());
    }
    stream_.copy(input.data, staging_.data(), bytes);
    stream_.synchronize();
  }
}

void CudaBackend::read_outputs(std::span<Item> results) {
  std::ranges::fill(results, Item());
  for (const Binding& output : engine().outputs()) {
    const std::size_t bytes = output.item_bytes();
    stream_.copy(staging_.data(), output.data, results.size() * bytes);
    stream_.synchronize();
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i].push_back(Tensor::from_bytes({output.layout.element, output.layout.shape},
                                              {staging_.data() + i * bytes, bytes}));
    }
  }
}

const cuda::CudaGraph& CudaBackend::cuda_graph_for(int batch) {
  CudaEngine& built = engine();
  return cuda_graphs_.try_emplace(batch, stream_, [&] { built.enqueue(stream_, batch); })
      .first->second;
}

MovableRun& CudaBackend::movable_run_for(int batch) {
  std::unique_ptr<MovableRun>& run = movable_runs_[batch];
  if (!run) {
    run = engine().capture_movable(stream_, batch);
  }
  return *run;
}

void CudaBackend::hold_inputs(std::span<GpuWork* const> works) {
  while (!held_.empty() && held_.front().read.is_done()) {
    held_.pop_front();
  }
  std::vector<std::shared_ptr<const void>> owners;
  for (const GpuWork* work : works) {
    for (const TensorView& input : work->inputs) {
      if (input.owner) {
        owners.push_back(input.owner);
      }
    }
  }
  if (!owners.empty()) {
    held_.push_back({cuda::Event(stream_.gpu()), std::move(owners)});
    stream_.record(held_.back().read);
  }
}

std::unique_ptr<Backend> make_cuda_backend(const std::shared_ptr<cuda::Gpu>& gpu, Graph graph,
                                           const CudaOptions& options) {
  return std::make_unique<CudaBackend>(gpu, std::move(graph), options);
}

}  // namespace framejet
