#include "cuda/memory.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace framejet::cuda {
namespace {

/// The driver refuses an empty allocation.
std::size_t at_least_one(std::size_t bytes) { return std::max<std::size_t>(bytes, 1); }

}  // namespace

DeviceBuffer::DeviceBuffer(std::shared_ptr<Gpu> gpu, std::size_t bytes)
    : memory_(std::move(gpu), fmt::format("allocate {:.1f} MiB of GPU memory", bytes / 0x1p20),
              [&](void** address) { return driver().allocate(address, at_least_one(bytes)); }),
      size_(bytes) {}

PinnedBuffer::PinnedBuffer(std::shared_ptr<Gpu> gpu, std::size_t bytes)
    : memory_(std::move(gpu), fmt::format("pin {:.1f} MiB of memory", bytes / 0x1p20),
              [&](void** address) {
                constexpr unsigned kPortableAndMapped = 1 | 2;
                return driver().allocate_pinned(address, at_least_one(bytes), kPortableAndMapped);
              }),
      size_(bytes) {}

}  // namespace framejet::cuda
