#pragma once

// One layer, run alone in its arena and compared with the reference.

#include "graph/reference.hpp"
#include "kernels/tactic.hpp"
#include "passes/plan.hpp"
#include "support/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet::test {

inline constexpr int kItems = 3;
inline constexpr std::int64_t kGuardBytes = 4096;

/// An arena on the host, between guards. All that is not an input of the layer is NaN.
class ArenaImage {
 public:
  explicit ArenaImage(const Plan& plan)
      : plan_(plan), bytes_(plan.arena_bytes * kItems + 2 * kGuardBytes, std::byte{0xff}) {}

  Tensor read(const LayerTensor& tensor, int item) {
    return gather(tensor.layout, address(tensor, item));
  }
  void write(const LayerTensor& tensor, int item, const Tensor& values) {
    scatter(values, tensor.layout, address(tensor, item));
  }
  std::vector<std::byte>& bytes() { return bytes_; }

 private:
  std::byte* address(const LayerTensor& tensor, int item) {
    return bytes_.data() + kGuardBytes + plan_.offset_bytes(tensor.value, kItems) +
           item * tensor.layout.item_stride * size_bytes(tensor.layout.element);
  }

  const Plan& plan_;
  std::vector<std::byte> bytes_;
};

/// Writes random inputs, and returns each item's outputs by the reference.
inline std::vector<std::vector<Tensor>> pose_problem(const Plan& plan, const Layer& layer,
                                                     ArenaImage& arena) {
  std::vector<std::vector<Tensor>> expected;
  unsigned seed = 1;
  for (int item = 0; item < kItems; ++item) {
    for (const LayerTensor& input : layer.inputs) {
      if (!input.constant) {
        arena.write(input, item, random_value(plan.graph.type(input.value), seed++));
      }
    }
    std::vector<Tensor> inputs;  // Read back, because views may overlap.
    for (const LayerTensor& input : layer.inputs) {
      const DataType type = plan.graph.type(input.value).element;
      inputs.push_back(input.constant ? *input.constant : arena.read(input, item).cast(type));
    }
    expected.push_back(reference::evaluate(layer.op, inputs));
  }
  return expected;
}

/// The outputs are as `expected`, and no other byte has changed.
inline void expect_outputs(const Layer& layer, ArenaImage before, ArenaImage& after,
                           const std::vector<std::vector<Tensor>>& expected, double tolerance) {
  for (std::size_t i = 0; i < kItems * layer.outputs.size(); ++i) {
    const int item = static_cast<int>(i % kItems);
    const LayerTensor& output = layer.outputs[i / kItems];
    const Tensor found = after.read(output, item);
    EXPECT_THAT(found, is_close_to(expected[item][i / kItems], tolerance));
    before.write(output, item, found);
  }
  EXPECT_TRUE(after.bytes() == before.bytes()) << "it wrote outside its outputs";
}

}  // namespace framejet::test
