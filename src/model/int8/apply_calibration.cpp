#include "model/int8/apply_calibration.hpp"

#include <algorithm>
#include <cmath>

#include "base/layer_precisions.hpp"
#include "framejet/error.hpp"

namespace framejet {
namespace {

using NamesByValue = std::vector<std::vector<std::string>>;

NamesByValue names_by_value(const Model& model) {
  NamesByValue names(model.graph.values.size());
  for (const auto& [name, value] : model.tensor_names) {
    names[value].push_back(name);
  }
  return names;
}

/// The L2 norm of each layer's weights. Where layers share a name, the largest norm is kept.
std::map<std::string, float> weight_norms(const Graph& graph) {
  std::map<std::string, float> norms;
  for (const Node& node : graph.nodes) {
    if (const Tensor* weights = layer_weights(graph, node)) {
      double squares = 0;
      for (const double weight : weights->values<float>()) {
        squares += weight * weight;
      }
      if (const auto norm = static_cast<float>(std::sqrt(squares)); std::isnormal(norm)) {
        norms[node.name] = std::max(norms[node.name], norm);
      }
    }
  }
  return norms;
}

template <typename... Args>
[[noreturn]] void throw_mismatch(fmt::format_string<Args...> reason, Args&&... args) {
  throw ModelError("the calibration is for another model: {}; run `framejet calibrate` on this one",
                   fmt::format(reason, std::forward<Args>(args)...));
}

/// Rejects a calibration unless the model has most of its tensors. A re-export may rename a few,
/// while different networks from one exporter also share many names.
void check_tensor_names(const Model& model, const Calibration& calibration) {
  constexpr double kMinKnownShare = 0.8;
  std::vector<std::string_view> unknown;
  int count = 0;
  for (const auto* scales : {&calibration.scales, &calibration.fp16_scales}) {
    for (const auto& [name, scale] : *scales) {
      // TensorRT's caches also list tensors that TensorRT created.
      const bool is_internal = name.starts_with("(Unnamed") || name.starts_with("ONNXTRT_");
      count += is_internal ? 0 : 1;
      if (!is_internal && !model.tensor_names.contains(name)) {
        unknown.push_back(name);
      }
    }
  }
  if (count - std::ssize(unknown) < kMinKnownShare * count) {
    throw_mismatch("this one lacks {} of its {} tensors, such as '{}'", unknown.size(), count,
                   unknown.front());
  }
}

void check_weight_norms(const Graph& graph, const Calibration& calibration) {
  constexpr float kSlack = 1e-3F;  // A float16 export changes a norm by at most half of this.
  for (const auto& [layer, norm] : weight_norms(graph)) {
    const auto known = calibration.weight_norms.find(layer);
    if (known != calibration.weight_norms.end() && std::abs(known->second / norm - 1) > kSlack) {
      throw_mismatch("the layer '{}' has other weights", layer);
    }
  }
}

/// The largest calibrated scale among the group's tensors, or 0 if a named source has none.
GroupScale find_group_scale(const ScaleGroup& group, const NamesByValue& names,
                            const Calibration& calibration) {
  GroupScale found;
  for (const ValueId member : group.members) {
    bool is_listed = names[member].empty() || !std::ranges::binary_search(group.sources, member);
    for (const std::string& name : names[member]) {
      for (const auto* scales : {&calibration.scales, &calibration.fp16_scales}) {
        if (const auto entry = scales->find(name); entry != scales->end()) {
          found = {std::max(found.scale, entry->second),
                   found.is_kept || scales == &calibration.fp16_scales};
          is_listed = true;
        }
      }
    }
    if (!is_listed) {
      return {};
    }
  }
  return found;
}

}  // namespace

Calibration make_calibration(const Model& model, std::span<const ScaleGroup> groups,
                             std::span<const GroupScale> scales) {
  const NamesByValue names = names_by_value(model);
  Calibration calibration{.weight_norms = weight_norms(model.graph)};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const ValueId member : groups[i].members) {
      for (const std::string& name : names[member]) {
        if (scales[i].scale > 0) {
          (scales[i].is_kept ? calibration.fp16_scales : calibration.scales)[name] =
              scales[i].scale;
        }
      }
    }
  }
  return calibration;
}

std::optional<Precision> pinned_precision(const Model& model, const ScaleGroup& group) {
  std::optional<Precision> widest;
  for (const int layer : group.layers) {
    if (const std::optional<Precision> pinned =
            pinned_precision(model.options.layer_precisions, model.graph.nodes[layer].name)) {
      widest = std::min(*pinned, widest.value_or(*pinned));
    }
  }
  return widest;
}

void apply_calibration(Model& model, const Calibration& calibration) {
  check_tensor_names(model, calibration);
  check_weight_norms(model.graph, calibration);
  const NamesByValue names = names_by_value(model);
  const std::vector<ScaleGroup> groups = find_scale_groups(model.graph);
  std::vector<float> scales;
  bool has_any = false;
  for (const ScaleGroup& group : groups) {
    const GroupScale found = find_group_scale(group, names, calibration);
    const std::optional<Precision> pinned = pinned_precision(model, group);
    const bool is_int8 = pinned ? pinned == Precision::kInt8
                                : model.options.precision == Precision::kInt8 && !found.is_kept;
    scales.push_back(is_int8 ? found.scale : 0);
    has_any = has_any || found.scale > 0;
  }
  if (!has_any) {
    throw_mismatch("it has no scale for the input of any of this one's layers");
  }
  quantize(model.graph, groups, scales);
}

}  // namespace framejet
