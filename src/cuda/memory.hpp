#pragma once

#include <cstddef>

#include "cuda/gpu.hpp"

namespace framejet::cuda {

/// Device memory, aligned to 256 bytes and not cleared.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(std::shared_ptr<Gpu> gpu, std::size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  std::size_t size() const { return size_; }

 private:
  Handle<void*, &Driver::free> memory_;
  std::size_t size_ = 0;
};

/// Page-locked host memory: copies are asynchronous, and kernels can use its address.
class PinnedBuffer {
 public:
  PinnedBuffer() = default;
  PinnedBuffer(std::shared_ptr<Gpu> gpu, std::size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  std::size_t size() const { return size_; }

 private:
  Handle<void*, &Driver::free_pinned> memory_;
  std::size_t size_ = 0;
};

}  // namespace framejet::cuda
