#include "engine/cuda/output_pool.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "base/log.hpp"

namespace framejet {
namespace {

/// The per-thread default stream differs between threads, and any thread may free a tensor. The
/// legacy default stream synchronises with all of them, so it stands in.
CudaStream seen_from_any_thread(CudaStream stream) {
  constexpr std::uintptr_t kPerThreadStream = 2;
  return reinterpret_cast<std::uintptr_t>(stream) <= kPerThreadStream ? nullptr : stream;
}

}  // namespace

class GpuTensor::Memory {
 public:
  Memory(std::shared_ptr<OutputPool> from, OutputPool::Block taken)
      : pool(std::move(from)), block(std::move(taken)) {
    users[seen_from_any_thread(block.stream)];
  }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  ~Memory() {
    try {
      block.last_uses.clear();
      for (const auto& user : users) {
        block.last_uses.push_back(mark(user.first));
      }
      const std::scoped_lock lock(pool->mutex_);
      pool->idle_.push_front(std::move(block));
    } catch (const std::exception& error) {
      log::debug("an output's memory is not used again: {}", error.what());
    }
  }

  cuda::Event mark(CudaStream stream) const {
    cuda::Event event(pool->gpu_);
    cuda::Stream::borrow(pool->gpu_, seen_from_any_thread(stream)).record(event);
    return event;
  }

  std::shared_ptr<OutputPool> pool;
  OutputPool::Block block;
  std::mutex mutex;
  std::map<CudaStream, std::shared_ptr<const void>> users;  ///< Streams in use, and their owners.
};

void* GpuTensor::data() const { return memory_->block.buffer.data(); }

int GpuTensor::gpu() const { return memory_->pool->gpu_->index(); }

CudaStream GpuTensor::stream() const { return memory_->block.stream; }

void GpuTensor::use_on(CudaStream other, std::shared_ptr<const void> stream_owner) const {
  cuda::Stream::borrow(memory_->pool->gpu_, other).wait(memory_->mark(stream()));
  const std::scoped_lock lock(memory_->mutex);
  if (std::shared_ptr<const void>& owner = memory_->users[seen_from_any_thread(other)]; !owner) {
    owner = std::move(stream_owner);
  }
}

OutputPool::~OutputPool() {
  try {
    for (const Block& block : idle_) {
      std::ranges::for_each(block.last_uses, &cuda::Event::synchronize);
    }
  } catch (const std::exception& error) {
    log::debug("{}", error.what());
  }
}

GpuTensor OutputPool::take(const TensorType& type, CudaStream stream) {
  // Sizes are powers of two, so that outputs of data-dependent size can reuse blocks too.
  constexpr std::size_t kMinBytes = 256;
  const std::size_t bytes = std::bit_ceil(
      std::max<std::size_t>(element_count(type.shape) * size_bytes(type.element), kMinBytes));
  // Reusing a block that another caller's stream still uses would make this caller wait for it.
  const auto suits = [&](const Block& block) {
    return block.buffer.size() == bytes &&
           (block.stream == stream || std::ranges::all_of(block.last_uses, &cuda::Event::is_done));
  };

  const std::scoped_lock lock(mutex_);
  auto block = std::ranges::find_if(idle_, suits);
  if (block == idle_.end()) {
    block = idle_.insert(block, Block{cuda::DeviceBuffer(gpu_, bytes)});
  }
  for (const cuda::Event& use : block->last_uses) {
    cuda::Stream::borrow(gpu_, stream).wait(use);
  }
  block->stream = stream;
  GpuTensor tensor(type,
                   std::make_shared<GpuTensor::Memory>(shared_from_this(), std::move(*block)));
  idle_.erase(block);
  return tensor;
}

}  // namespace framejet
