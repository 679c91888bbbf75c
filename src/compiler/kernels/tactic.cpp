#include "compiler/kernels/tactic.hpp"

#include <algorithm>

#include "compiler/kernels/conv/conv_choices.hpp"
#include "compiler/kernels/families.hpp"
#include "framejet/error.hpp"

namespace framejet {

std::span<const cuda::Header> kernels_device_headers();

namespace {

/// For a layer whose result is only quantised. Storing it as INT8 does that.
std::vector<Tactic> quantizing_tactics(const LayerPair& pair, const TacticQuery& query) {
  Layer layer = pair.first;
  layer.outputs = pair.second.outputs;
  layer.outputs[0].is_checked = pair.first.outputs[0].is_checked;
  return pair.has_other_readers ? std::vector<Tactic>{} : find_tactics(layer, query);
}

}  // namespace

cuda::Source Tactic::source() const {
  const std::string file = fmt::format("/{}.cuh", kernel);
  const auto headers = kernels_device_headers();
  const auto header = std::ranges::find_if(headers, [&](const cuda::Header& candidate) {
    return std::string_view(candidate.name).ends_with(file);
  });
  if (header == headers.end()) {
    throw Error("no kernel is named {}", kernel);
  }
  return {fmt::format("#include \"compiler/kernels/device/tensor.cuh\"\n"
                      "{}struct Config {{\n"
                      "  static constexpr int kThreads = {};\n"
                      "{}}};\n"
                      "#include \"{}\"\n",
                      prelude, threads, config, header->name),
          headers};
}

cuda::Grid Tactic::grid(int batch) const {
  const std::int64_t work = work_per_item * batch;
  const std::int64_t blocks = std::min(divide_up(work, work_per_block), max_blocks) * repeats;
  if (std::max(work + work_per_block, blocks) > INT32_MAX) {
    throw ModelError("a batch of {} is too large for this model; choose a smaller one", batch);
  }
  return {{static_cast<unsigned>(std::min(blocks, max_grid)), 1, 1},
          {static_cast<unsigned>(threads), 1, 1},
          cluster_blocks};
}

std::vector<Tactic> find_tactics(const Layer& layer, const TacticQuery& query) {
  const auto by_family = [&]<typename Operator>(const Operator& op) -> std::vector<Tactic> {
    if constexpr (std::is_same_v<Operator, op::Conv>) {
      if (query.job_items && suits_generic_tactic(layer, query.gpu, *query.job_items)) {
        if (std::optional<Tactic> generic = generic_tactic(op, layer)) {
          return {*std::move(generic)};
        }
      }
      return is_depthwise(layer) ? depthwise_tactics(layer, query)
                                 : ConvChoices(layer, query.gpu).best(query.batch, query.count);
    } else if constexpr (requires { tactics_for(op, layer, query); }) {
      return tactics_for(op, layer, query);
    } else if constexpr (requires { tactics_for(op, layer); }) {
      return tactics_for(op, layer);
    } else {
      throw ModelError("{} has no kernel: a plan makes it a view", name_of(layer.op));
    }
  };
  std::vector<Tactic> tactics = std::visit(by_family, layer.op);
  if (tactics.empty()) {
    throw ModelError("{} of {} does not fit the GPU's shared memory", name_of(layer.op),
                     to_string(layer.inputs[0].layout.shape));
  }
  tactics.resize(std::min<std::size_t>(tactics.size(), query.count));
  if (!holds_any<op::Conv>(layer.op)) {
    for (Tactic& tactic : tactics) {
      tactic.estimated_clocks = streaming_clocks(layer, query);
    }
  }
  return tactics;
}

std::vector<Tactic> find_tactics(const LayerPair& pair, const TacticQuery& query) {
  if (query.job_items) {
    return {};
  }
  if (holds_any<op::Attention>(pair.first.op)) {
    return quantizing_tactics(pair, query);
  }
  return is_depthwise(pair.first) ? depthwise_tactics(pair, query)
                                  : ConvChoices(pair, query.gpu).best(query.batch, query.count);
}

double streaming_clocks(const Layer& layer, const TacticQuery& query) {
  constexpr double kStartClocks = 2000;
  constexpr double kBytesPerClockAndSm = 13;
  std::int64_t bytes = 0;
  for (const auto* tensors : {&layer.inputs, &layer.outputs}) {
    for (const LayerTensor& tensor : *tensors) {
      bytes += tensor.constant
                   ? 0
                   : element_count(tensor.layout.shape) * size_bytes(tensor.layout.element);
    }
  }
  return kStartClocks + static_cast<double>(bytes * query.batch) /
                            (kBytesPerClockAndSm * query.gpu.multiprocessors);
}

double fusion_saving_clocks(const Tactic& first, const Tactic& second, const Tactic& fused) {
  return first.estimated_clocks + second.estimated_clocks - fused.estimated_clocks;
}

}  // namespace framejet
