#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/tensor.hpp"

namespace framejet {

/// CUDA source that defines `run` (see framejet/plugin.h), and its launch size for one batch item.
struct CustomKernel {
  std::string source;
  std::int64_t blocks = 1;
  int threads = 1;
  int shared_bytes = 0;
};

/// A plugin's operator, bound to one node's attributes. Its methods are thread-safe, and throw a
/// ModelError for inputs that the plugin rejects.
class CustomOperator {
 public:
  virtual ~CustomOperator() = default;

  virtual std::string_view name() const = 0;
  virtual std::vector<TensorType> infer(std::span<const TensorType> inputs) const = 0;
  virtual std::vector<Tensor> evaluate(std::span<const Tensor> inputs) const = 0;
  virtual CustomKernel kernel(std::span<const TensorType> inputs) const = 0;

  virtual bool offers_int8() const { return false; }
  /// The variant of this operator whose kernel reads and writes int8; requires offers_int8().
  /// `input_scales` holds 0 for constant and non-float inputs.
  virtual std::shared_ptr<const CustomOperator> in_int8(std::span<const float> /*input_scales*/,
                                                        float /*output_scale*/) const {
    return nullptr;
  }
  /// The int8 output's scale, or 0 unless this operator came from in_int8().
  virtual float output_scale() const { return 0; }
};

}  // namespace framejet
