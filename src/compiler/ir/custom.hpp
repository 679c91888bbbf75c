#pragma once

#include <cstdint>
#include <memory>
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

  virtual bool offers_int8() const { return false; }
  /// If it does: the operator whose kernel reads and writes int8, and whose one result lies on the
  /// grid of `output_scale`. An input that is a constant, or no float, has a step of 0.
  virtual std::shared_ptr<const CustomOperator> in_int8(std::span<const float> /*input_scales*/,
                                                        float /*output_scale*/) const {
    return nullptr;
  }
  /// Above 0 for what in_int8 gave.
  virtual float output_scale() const { return 0; }
};

}  // namespace framejet
