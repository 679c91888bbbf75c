#include "layer_trial.hpp"

#include <algorithm>
#include <cstring>

#include "base/int8.hpp"
#include "compiler/ir/reference.hpp"
#include "compiler/kernels/codegen/writer.hpp"
#include "support/graphs/graph_cases.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

/// A quantised tensor covers the whole int8 range.
Tensor random_input(const Layout& layout, unsigned seed) {
  return layout.scale > 0
             ? random_tensor(layout.shape, seed, -128 * layout.scale, 128 * layout.scale)
             : random_value({loaded_type(layout), layout.shape}, seed);
}

/// A value almost halfway between two levels may round either way, so a few may be off by one.
void expect_same_levels(const Tensor& found, const Tensor& expected, float scale,
                        double max_share) {
  const Tensor floats = found.cast(DataType::kFloat32);
  const std::span<const float> ours = floats.values<float>();
  const std::span<const float> theirs = expected.values<float>();
  int differing = 0;
  for (std::size_t i = 0; i < theirs.size(); ++i) {
    const float distance = std::abs(ours[i] / scale - quantize_to_int8(theirs[i], scale));
    ASSERT_LT(distance, 1.2) << "element " << i << " is " << ours[i] << ", not " << theirs[i];
    differing += distance > 0.5 ? 1 : 0;
  }
  EXPECT_LE(differing, 2 + max_share * static_cast<double>(theirs.size()));
}

/// The scale that the layer quantises its output to, however that is stored; 0 for none.
float output_scale(const Layer& layer, const LayerTensor& output) {
  const Expression* code = std::visit(
      []<typename Op>(const Op& op) -> const Expression* {
        if constexpr (requires { op.epilogue; }) {
          return &op.epilogue;
        } else if constexpr (requires { op.expression; }) {
          return &op.expression;
        }
        return nullptr;
      },
      layer.op);
  const bool rounds =
      code != nullptr && !code->empty() && code->back().function == Function::kQuantize;
  return rounds ? static_cast<float>((*code)[code->back().operands[1]].literal)
                : output.layout.scale;
}

}  // namespace

LayerTrial::LayerTrial(const Plan& plan, std::span<const Layer> layers, bool keeps_between)
    : plan_(plan),
      is_pair_(layers.size() > 1),
      before_(plan.arena_bytes * kItems + 2 * kGuardBytes, std::byte{0xff}),
      equal_items_(before_) {
  unsigned seed = 1;
  for (const Layer& layer : layers) {
    const std::size_t first = &layer == layers.data() ? 0 : 1;
    for (const LayerTensor& input : std::span(layer.inputs).subspan(first)) {
      for (int item = 0; item < kItems && !input.constant; ++item) {
        scatter(random_input(input.layout, seed++), input.layout, &before_[offset(input, item)]);
        scatter(gather(input.layout, &before_[offset(input, 0)]), input.layout,
                &equal_items_[offset(input, item)]);
      }
    }
  }
  Bytes scratch = before_;
  for (const Layer& layer : layers) {
    const bool is_between = &layer != &layers.back();
    for (int item = 0; item < kItems; ++item) {
      std::vector<Tensor> inputs;  // Read back, because views may overlap.
      inputs.reserve(layer.inputs.size());
      for (const LayerTensor& input : layer.inputs) {
        inputs.push_back(input.constant ? *input.constant
                                        : gather(input.layout, &scratch[offset(input, item)])
                                              .cast(loaded_type(input.layout)));
      }
      const std::vector<Tensor> results = reference::evaluate(layer.op, inputs);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const LayerTensor& output = layer.outputs[i];
        scatter(results[i], output.layout, &scratch[offset(output, item)]);
        if (!is_between || keeps_between) {
          expected_.push_back({output, item, results[i], output_scale(layer, output)});
        }
      }
    }
  }
}

void LayerTrial::expect_outputs(const Bytes& after, double tolerance) const {
  Bytes untouched = before_;
  for (const auto& [output, item, values, scale] : expected_) {
    const Tensor found = gather(output.layout, &after[offset(output, item)]);
    if (scale > 0) {
      expect_same_levels(found, values, scale, is_pair_ ? 0.12 : 0.03);
    } else {
      EXPECT_THAT(found, is_close_to(values, tolerance));
    }
    scatter(found, output.layout, &untouched[offset(output, item)]);
  }
  EXPECT_EQ(std::memcmp(after.data(), untouched.data(), after.size()), 0)
      << "it wrote outside its outputs";
}

void LayerTrial::expect_equal_items(const Bytes& after) const {
  for (const auto& [output, item, values, scale] : expected_) {
    const Tensor first = gather(output.layout, &after[offset(output, 0)]);
    const Tensor found = gather(output.layout, &after[offset(output, item)]);
    EXPECT_TRUE(std::ranges::equal(found.bytes(), first.bytes()))
        << "item " << item << " has the first one's inputs, but other outputs";
  }
}

std::int64_t LayerTrial::offset(const LayerTensor& tensor, int item) const {
  return kGuardBytes + plan_.offset_bytes(tensor.value, kItems) +
         item * tensor.layout.item_stride * size_bytes(tensor.layout.element);
}

}  // namespace framejet::test
