#include "inference/follower.hpp"

#include "base/log.hpp"
#include "framejet/error.hpp"

namespace framejet {

LoadedModel load_follower(Model model, const SotPlan& plan) {
  const auto& outputs = model.graph.outputs;
  log::debug(
      "{}: format {}, windows of {} and {} times the box, score '{}', size '{}', offset '{}'",
      model.name, kFollowFormat, plan.params.template_factor, plan.params.search_factor,
      outputs[plan.maps[0]].name, outputs[plan.maps[1]].name, outputs[plan.maps[2]].name);
  ModelTraits traits{.kind = ModelTraits::Kind::kFollows,
                     .format = kFollowFormat,
                     .input = plan.search_window.port.size,
                     .fit = Fit::kStretch,
                     .labels = {"target"}};
  return {std::move(traits),
          [model = std::move(model), plan](const ModelPlacement& placement) mutable {
            if (placement.gpu == nullptr) {
              return make_cpu_sot_model(std::move(model.graph), plan, model.options);
            }
            const CudaOptions options = cuda_options(model, placement.default_batch);
            return make_cuda_follower(placement, std::move(model.graph), plan, options);
          }};
}

Graph keep_only_maps(Graph graph, const SotPlan& plan) {
  const std::vector<Port>& all = graph.outputs;
  graph.outputs = {all[plan.maps[0]], all[plan.maps[1]], all[plan.maps[2]]};
  remove_dead_nodes(graph);
  return graph;
}

void check_requests(std::span<const InferenceRequest> requests) {
  for (const InferenceRequest& request : requests) {
    const auto* target = static_cast<const StartableState*>(request.target);
    if (target == nullptr || !(request.start || target->has_started)) {
      throw Error("a single-object tracker needs a target, whose first request has a start box");
    }
    if (request.start) {
      check_start_box(*request.start, request.region.picture.upright_size());
    }
  }
  for (const InferenceRequest& request : requests) {
    static_cast<StartableState*>(request.target)->has_started = true;
  }
}

InferenceResult to_result(const sot::Result& result) {
  return {.objects = {{to_box(result.box), result.score}}, .is_lost = result.is_lost};
}

}  // namespace framejet
