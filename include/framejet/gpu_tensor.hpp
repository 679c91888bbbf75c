#pragma once

#include <memory>
#include <utility>

#include "framejet/tensor_view.hpp"

namespace framejet {

/// A dense row-major array on a GPU, which an engine has made. Copies share their elements.
///
/// Work that is queued on its `stream()` from now on finds it complete. It may be dropped while
/// such work still runs, and after its engine, but not after that stream has been destroyed.
class GpuTensor {
 public:
  class Memory;

  GpuTensor(TensorType type, std::shared_ptr<Memory> memory)
      : type_(std::move(type)), memory_(std::move(memory)) {}

  const TensorType& type() const { return type_; }
  void* data() const;
  int gpu() const;
  CudaStream stream() const;
  /// As the input of another engine.
  TensorView view() const { return {type_, data(), {}, gpu(), stream()}; }

  /// Makes all that holds for `stream()` hold for `other` too; the host does not wait.
  /// `stream_owner` is kept for as long as `other` must exist.
  void use_on(CudaStream other, std::shared_ptr<const void> stream_owner = {}) const;

 private:
  TensorType type_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace framejet
