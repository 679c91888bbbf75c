#pragma once

// Small graphs with ragged shapes, which between them reach every pass and every kernel.

#include <functional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/builder.hpp"

namespace framejet::test {

/// A Builder that makes up its weights.
class Net : public Builder {
 public:
  using Builder::Builder;

  ValueId input(const Shape& shape, DataType type = DataType::kFloat32);
  void output(ValueId value);
  ValueId random(const Shape& shape, float low = -1, float high = 1);

  /// Weights that keep the activations near 1.
  ValueId conv(ValueId x, std::int64_t channels, const op::Window& window, int groups = 1);
  /// Square, and padded by half of its size.
  ValueId conv(ValueId x, std::int64_t channels, int size = 1, int stride = 1, int groups = 1);
  /// As exporters spell it.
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

/// One convolution each.
std::span<const GraphCase> conv_cases();
/// Every other operator.
std::span<const GraphCase> operator_cases();
/// Pieces of real networks.
std::span<const GraphCase> network_cases();
std::vector<GraphCase> all_cases();
/// Once they are quantised, other kernels than tensor cores' read and write steps in these.
std::span<const GraphCase> int8_storage_cases();
/// Networks that a careless float16 would break. They are not among all_cases.
std::span<const GraphCase> range_cases();
/// Networks in which an activation passes 65504 on random_items. Nor are these among all_cases.
std::span<const GraphCase> overflow_cases();

/// Floats from -1 to 1 that float16 holds exactly, small integers, or both truth values.
Tensor random_value(const TensorType& type, unsigned seed);
std::vector<std::vector<Tensor>> random_items(const Graph& graph, int count);

}  // namespace framejet::test
