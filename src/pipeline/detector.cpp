#include "pipeline/detector.hpp"

#include <variant>

#include "core/log.hpp"
#include "engine/stacking.hpp"
#include "framejet/error.hpp"
#include "model/model.hpp"
#include "pipeline/device_detectors.hpp"
#include "pipeline/ranked_classes.hpp"

namespace framejet {
namespace {

/// Whether `function` is applied between the last convolutions and the outputs. Activations before
/// them do not count, however they are spelled.
bool graph_ends_with(const Graph& graph, Function function) {
  std::vector<bool> in_tail(graph.values.size());
  for (const Port& output : graph.outputs) {
    in_tail[output.value] = true;
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!in_tail[node->outputs[0]] || std::holds_alternative<op::Conv>(node->op)) {
      continue;
    }
    if (const auto* elementwise = std::get_if<op::Elementwise>(&node->op)) {
      for (const Instruction& instruction : elementwise->expression) {
        if (instruction.function == function) {
          return true;
        }
      }
    }
    for (const ValueId input : node->inputs) {
      in_tail[input] = true;
    }
  }
  return false;
}

DetectionPlan plan_for_model(const Model& model, const StageConfig& stage) {
  try {
    return plan_detection(describe_model(model), stage);
  } catch (const ConfigError& error) {
    throw ConfigError("{}: {}", model.name, error.what());
  } catch (const ModelError& error) {
    throw ModelError("{}: {}", model.name, error.what());
  }
}

}  // namespace

ModelDescription describe_model(const Model& model) {
  const Graph& graph = model.graph;
  return {.inputs = declared_ports(graph, graph.inputs),
          .outputs = declared_ports(graph, graph.outputs),
          .metadata = model.metadata,
          .ends_with_exp = graph_ends_with(graph, Function::kExp),
          .ends_with_product = graph_ends_with(graph, Function::kMul),
          .ranked_classes = count_ranked_classes(graph)};
}

DetectorMaker load_detector(const StageConfig& stage) {
  Model model = open_model(stage.model, stage.engine, stage.preprocess.size);
  DetectionPlan plan = plan_for_model(model, stage);
  log::debug("{}: format {}, {} classes, input {}", model.name, plan.format, plan.labels.size(),
             to_string(plan.port.type));
  return [model = std::move(model), plan = std::move(plan)](
             const std::shared_ptr<cuda::Gpu>& gpu, float least_score, int default_batch) mutable {
    plan.rules.least_score = least_score;
    if (gpu == nullptr) {
      return make_cpu_detector(std::move(model.graph), std::move(plan), model.options);
    }
    return make_cuda_detector(gpu, std::move(model.graph), std::move(plan),
                              cuda_options(model, default_batch));
  };
}

std::unique_ptr<Detector> make_detector(const StageConfig& stage,
                                        const std::shared_ptr<cuda::Gpu>& gpu, float least_score,
                                        int default_batch) {
  return load_detector(stage)(gpu, least_score, default_batch);
}

}  // namespace framejet
