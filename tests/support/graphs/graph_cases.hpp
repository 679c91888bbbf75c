#pragma once

// Small graphs with odd-sized shapes, which together exercise every pass and every kernel.

#include <functional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/builder.hpp"

namespace framejet::test {

/// A Builder that generates random weights.
class Net : public Builder {
 public:
  using Builder::Builder;

  ValueId input(const Shape& shape, DataType type = DataType::kFloat32);
  void output(ValueId value);
  ValueId random(const Shape& shape, float low = -1, float high = 1);

  /// A convolution whose weights keep the activations near 1.
  ValueId conv(ValueId x, std::int64_t channels, const op::Window& window, int groups = 1);
  /// A convolution with a square kernel, padded by half the kernel's size.
  ValueId conv(ValueId x, std::int64_t channels, int size = 1, int stride = 1, int groups = 1);
  /// `x * sigmoid(x)`, as exporters write SiLU.
  ValueId silu(ValueId x);
  ValueId spelled_out_norm(ValueId x, std::vector<int> axes);
  ValueId concat(int axis, std::vector<ValueId> parts);

 private:
  unsigned seed_ = 1;
};

Graph make_graph(const std::function<void(Net&)>& build);

struct GraphCase {
  const char* name;
  void (*build)(Net& net);
};

inline std::ostream& operator<<(std::ostream& out, const GraphCase& graph_case) {
  return out << graph_case.name;
}

/// Graphs of one convolution each.
std::span<const GraphCase> conv_cases();
/// Graphs for all the other operators.
std::span<const GraphCase> operator_cases();
/// Pieces of real networks.
std::span<const GraphCase> network_cases();
std::vector<GraphCase> all_cases();
/// Graphs in which, once quantised, pools and other non-convolution kernels read and write int8.
std::span<const GraphCase> int8_storage_cases();
/// Networks that break if every tensor is float16. They are not in all_cases().
std::span<const GraphCase> range_cases();
/// Networks with an activation above 65504 on random_items(). They are not in all_cases().
std::span<const GraphCase> overflow_cases();

/// Random floats from -1 to 1 that are exact in float16, small integers, or bools.
Tensor random_value(const TensorType& type, unsigned seed);
std::vector<std::vector<Tensor>> random_items(const Graph& graph, int count);

}  // namespace framejet::test
