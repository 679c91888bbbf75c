#include "compiler/kernels/conv/fused_steps.hpp"

#include <algorithm>

#include "compiler/ir/placement.hpp"

namespace framejet {
namespace {

/// Views `tensor` as the NCHW `pixels`. It broadcasts to `rows`, whose axes lie in memory in
/// `order`.
bool view_as_pixels(LayerTensor& tensor, const Shape& rows, const std::vector<int>& order,
                    const Shape& pixels) {
  Shape same_rank = tensor.layout.shape;
  same_rank.insert(same_rank.begin(), rows.size() - same_rank.size(), 1);
  const Op views[] = {op::Reshape{same_rank}, op::Expand{rows}, op::Transpose{order},
                      op::Reshape{{pixels[0], pixels[2], pixels[3], pixels[1]}},
                      op::Transpose{{0, 3, 1, 2}}};
  return std::ranges::all_of(views, [&](const Op& view) {
    const std::optional<Placement> place = apply_view(view, {.layout = tensor.layout});
    if (place) {
      tensor.layout = place->layout;
    }
    return place.has_value();
  });
}

/// False if the tensor is broadcast.
bool is_whole(const Layout& layout) {
  return std::ranges::all_of(identity_order(layout.shape.size()), [&](int axis) {
    return layout.shape[axis] == 1 || layout.strides[axis] != 0;
  });
}

bool has_same_strides(const Layout& a, const Layout& b) {
  return std::ranges::all_of(identity_order(a.shape.size()), [&](int axis) {
    return a.shape[axis] == 1 || a.strides[axis] == b.strides[axis];
  });
}

/// The layer with all its tensors viewed in the axes of `pixels`. Empty unless `rows`, which is how
/// the layer sees that tensor, then has the same strides.
std::optional<Layer> in_axes_of(const Layout& pixels, const Layout& rows, Layer layer) {
  const std::vector<int> order = memory_order(rows);
  const auto views = [&](LayerTensor& tensor) {
    return view_as_pixels(tensor, rows.shape, order, pixels.shape);
  };
  LayerTensor between{.layout = rows};
  const bool fits = views(between) && has_same_strides(between.layout, pixels) &&
                    std::ranges::all_of(layer.inputs, views) && views(layer.outputs[0]);
  return fits ? std::optional(std::move(layer)) : std::nullopt;
}

}  // namespace

bool fits_arguments(const LayerPair& pair) {
  // Each input and output takes a slot, except the second layer's first input.
  return pair.first.inputs.size() + pair.second.inputs.size() + 1 <= KernelArguments::kSlots;
}

std::optional<Layer> as_prologue(const LayerPair& pair) {
  std::optional<Layer> viewed =
      in_axes_of(pair.second.inputs[0].layout, pair.first.outputs[0].layout, pair.first);
  if (!viewed) {
    return std::nullopt;
  }
  Layer& layer = *viewed;
  const Shape& shape = layer.outputs[0].layout.shape;
  const auto image = std::ranges::find_if(layer.inputs, [&](const LayerTensor& input) {
    return !input.constant && is_whole(input.layout) &&
           conv_can_read({.offset = input.offset, .layout = input.layout}, DataType::kFloat16);
  });
  if (image == layer.inputs.end() || pair.has_other_readers || shape[1] % 2 != 0 ||
      pair.second.precision != Precision::kFp16) {
    return std::nullopt;
  }
  const auto position = static_cast<int>(image - layer.inputs.begin());
  std::swap(layer.inputs[0], *image);
  for (Instruction& instruction : std::get<op::Elementwise>(layer.op).expression) {
    int& input = instruction.operands[0];
    if (instruction.function == Function::kInput && (input == 0 || input == position)) {
      input = position - input;
    }
  }
  return viewed;
}

bool can_fuse_pool(const LayerPair& pair, const cuda::GpuInfo& gpu) {
  const Layout& between = pair.first.outputs[0].layout;
  const Layout& pooled = pair.second.outputs[0].layout;
  // Quantised results are rounded only when the pool stores them. They pass through float16 first.
  const bool rounds_alike =
      between.element == DataType::kFloat16 ||
      (between.scale > 1e-6F && between.scale < 256 && between.scale == pooled.scale);
  return gpu.traits().has_half_max && rounds_alike && !pair.has_other_readers &&
         between.shape[1] % 8 == 0 &&
         std::get<op::Pool>(pair.second.op).window.dilation == op::Window{}.dilation;
}

std::optional<Layer> as_fused_norm(const LayerPair& pair) {
  const Layout& between = pair.first.outputs[0].layout;
  const Layout& rows = pair.second.inputs[0].layout;
  const bool fits = memory_order(rows).back() == std::get<op::Normalize>(pair.second.op).axis &&
                    between.element == DataType::kFloat32;
  std::optional<Layer> layer = fits ? in_axes_of(between, rows, pair.second) : std::nullopt;
  if (layer) {
    std::get<op::Normalize>(layer->op).axis = 1;
  }
  return layer;
}

void write_fused_norm(TacticWriter& writer, const Layer& norm, bool stores_input) {
  const auto& op = std::get<op::Normalize>(norm.op);
  writer.tactic().variant += ", then a norm";
  writer.begin_struct("Norm");
  writer.flag("kStoresInput", stores_input);
  writer.number("kEpsilon", op.epsilon, DataType::kFloat32);
  writer.tensor("Output", norm.outputs[0]);
  writer.epilogue(op.epilogue, std::span(norm.inputs).subspan(1), norm.outputs[0]);
  writer.end_struct();
}

}  // namespace framejet
