#pragma once

#include <memory>
#include <utility>

#include "framejet/tensor_view.hpp"

namespace framejet {

/// A dense row-major array on a GPU: an engine's output. Copies share their elements.
///
/// Its contents are ready for any work that is queued on `stream()` from now on. It may be
/// destroyed while such work still runs. It may outlive its engine, but not the stream.
class GpuTensor {
 public:
  class Memory;

  GpuTensor(TensorType type, std::shared_ptr<Memory> memory)
      : type_(std::move(type)), memory_(std::move(memory)) {}

  const TensorType& type() const { return type_; }
  void* data() const;
  int gpu() const;
  CudaStream stream() const;
  /// A view for use as the input of another engine.
  TensorView view() const { return {type_, data(), {}, gpu(), stream()}; }

  /// Makes the tensor safe to use on stream `other` too, without blocking the host. `stream_owner`
  /// is kept alive for as long as `other` must exist.
  void use_on(CudaStream other, std::shared_ptr<const void> stream_owner = {}) const;

 private:
  TensorType type_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace framejet
