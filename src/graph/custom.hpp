#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// CUDA source that defines `run`, as framejet/plugin.h describes it, and its grid for one item.
struct CustomKernel {
  std::string source;
  std::int64_t blocks = 1;
  int threads = 1;
  int shared_bytes = 0;
};

/// An operator that is defined outside framejet, with one node's attributes. Any thread may call
/// it. It throws a ModelError for what it does not take.
class CustomOperator {
 public:
  virtual ~CustomOperator() = default;

  virtual std::string_view name() const = 0;
  virtual std::vector<TensorType> infer(std::span<const TensorType> inputs) const = 0;
  virtual std::vector<Tensor> evaluate(std::span<const Tensor> inputs) const = 0;
  virtual CustomKernel kernel(std::span<const TensorType> inputs) const = 0;
};

}  // namespace framejet
